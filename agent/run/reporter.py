"""Signs boundaries' prices, and gathers a quorum of signatures, through the store when reporters are apart."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from eth_account.messages import SignableMessage
from eth_account.signers.local import LocalAccount
from sqlalchemy import select

from agent.contracts.proof import mark_message, mark_proof
from agent.ledger.timing import mark_tolerance
from agent.market.base import Market
from agent.run.venue import Venue
from agent.store.database import insert_new
from agent.store.tables import signatures
from agent.units import BPS

AGREEMENT_BPS = 50
"""How far another reporter's price may be from one's own for a reporter to sign it too."""


class Quote(NamedTuple):
    observed_at: int
    prices: tuple[int, ...]


Signed = dict[Quote, dict[str, bytes]]
"""Each quote's signatures, by reporter."""


class Reporter:
    """With no keys it only gathers."""

    def __init__(self, venue: Venue, market: Market, keys: Sequence[LocalAccount]) -> None:
        self._venue, self._market, self._keys = venue, market, keys
        self._quorum: int = venue.arena.reporters.read("quorum")

    def proof(self, boundary: int) -> bytes | None:
        """Sign if that is still needed, and return a proof once there is a quorum. Raises `NoPriceError`."""
        shared = not self._venue.battle.is_local
        signed = self._stored(boundary) if shared else {}
        if self._keys and self._complete(signed) is None:
            quote = self._choose(boundary, signed)
            message = mark_message(self._venue.arena.deployment, boundary, *quote)
            known = signed.setdefault(quote, {})
            new: dict[str, bytes] = {
                key.address: bytes(key.sign_message(message).signature)
                for key in self._keys
                if key.address not in known
            }
            if shared and new:
                self._publish(boundary, quote, message, new)
            known.update(new)
        complete = self._complete(signed)
        return complete and mark_proof(*complete, signed[complete])

    def _complete(self, signed: Signed) -> Quote | None:
        return min((quote for quote, by in signed.items() if len(by) >= self._quorum), default=None)

    def _choose(self, boundary: int, signed: Signed) -> Quote:
        """The least of the quotes that agree with its own, so that reporters on different feeds converge on one."""
        mark = self._market.mark(boundary)
        own = Quote(mark.observed_at, tuple(mark.prices[asset] for asset in self._venue.battle.assets))
        grid = self._market.grid

        def agrees(quote: Quote) -> bool:
            in_time = 0 <= quote.observed_at - grid.boundary(boundary) <= mark_tolerance(grid.round_seconds)
            pairs = zip(quote.prices, own.prices, strict=True)
            return in_time and all(abs(theirs - mine) * BPS <= AGREEMENT_BPS * mine for theirs, mine in pairs)

        return min([own, *filter(agrees, signed)])

    def _stored(self, boundary: int) -> Signed:
        signed: Signed = defaultdict(dict)
        with self._venue.store.read() as db:
            for row in db.execute(select(signatures).filter_by(battle_id=self._venue.battle.id, round=boundary)):
                signed[Quote(row.observed_at, tuple(map(int, row.prices)))][row.reporter] = row.signature
        return signed

    def _publish(self, boundary: int, quote: Quote, message: SignableMessage, new: dict[str, bytes]) -> None:
        common = {"battle_id": self._venue.battle.id, "round": boundary, "digest": message.body.hex()}
        common |= {"observed_at": quote.observed_at, "prices": [str(price) for price in quote.prices]}
        with self._venue.store.write() as db:
            insert_new(db, signatures, [common | {"reporter": who, "signature": sig} for who, sig in new.items()])
