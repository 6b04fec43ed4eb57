"""The index's rule and books. Mirrors `src/AllocationController.sol`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from agent.ledger.evidence import Evidence
from agent.ledger.vault import STAKE_USD
from agent.units import WAD

MAX_WEIGHT = 3 * WAD // 10
BAND = 2 * WAD // 100
MAX_HOLDINGS = 16
ACTIVITY_ROUNDS = 180
MIN_SHARE_PRICE = 10**9
"""Under a billionth of its launch price, a vault's returns are mostly rounding."""


class Gates(NamedTuple):
    min_epochs: int = 30
    min_score: int = 49


class Standing(StrEnum):
    """Why the rule gives a vault a weight, or does not."""

    QUALIFIED = "qualified"
    RUINED = "ruined"
    TOO_FEW_ROUNDS = "too few rounds"
    LOW_SCORE = "average score too low"
    INACTIVE = "no recent position"
    WEAK_EVIDENCE = "evidence under the threshold"
    TOO_WILD = "swings outweigh its gains"


Rule = Callable[[Evidence, int, Gates, int], tuple[int, str]]
"""`judge`, or another rule to measure it against."""
_WEAK = 0, Standing.WEAK_EVIDENCE


def judge(evidence: Evidence, round_: int, gates: Gates, share_price: int) -> tuple[int, Standing]:
    """A vault's weight during `round_`, before any scaling, as a WAD."""
    if share_price < MIN_SHARE_PRICE:
        return 0, Standing.RUINED
    if evidence.decided < gates.min_epochs:
        return 0, Standing.TOO_FEW_ROUNDS
    if evidence.score_sum < gates.min_score * evidence.decided:
        return 0, Standing.LOW_SCORE
    if not evidence.last_position_round or round_ > evidence.last_position_round + ACTIVITY_ROUNDS:
        return 0, Standing.INACTIVE
    s, q = evidence.at(round_)
    # Squaring settles most cases without the cost of a root.
    if s <= 0 or s * s <= q * WAD or (strength := evidence.strength(round_)) <= WAD:
        return _WEAK
    if evidence.s <= evidence.q:
        return 0, Standing.TOO_WILD
    return min(MAX_WEIGHT * (strength - WAD) // WAD, MAX_WEIGHT), Standing.QUALIFIED


class Settlement(NamedTuple):
    minted_shares: int
    paid_usd: int


_NO_FLOWS = Settlement(0, 0)


@dataclass(slots=True)
class Holding:
    shares: int = 0
    recalling_shares: int = 0
    allocating_usd: int = 0


@dataclass(slots=True)
class Index:
    """The index between two boundaries. `weights` and `prices` are by vault: `judge`'s weight and the share price."""

    cash_usd: int = STAKE_USD
    supply: int = STAKE_USD
    holdings: dict[str, Holding] = field(default_factory=dict)
    leaving_shares: int = 0

    def total_usd(self, prices: Mapping[str, int]) -> int:
        total = self.cash_usd
        for vault, holding in self.holdings.items():
            total += holding.allocating_usd + (holding.shares + holding.recalling_shares) * prices[vault] // WAD
        return total

    def request_redeem(self, shares: int) -> None:
        """Set aside the leaver's slice of every vault's shares, and of the cash on its way into vaults."""
        staying = self.supply - self.leaving_shares
        self.leaving_shares += shares
        for holding in self.holdings.values():
            self._recall(holding, -(-holding.shares * shares // staying))
            cancelled = -(-holding.allocating_usd * shares // staying)
            holding.allocating_usd -= cancelled
            self.cash_usd += cancelled

    def is_on_target(self, weights: Mapping[str, int], prices: Mapping[str, int]) -> bool:
        """A quick test. When it holds, neither `recall` nor `allocate` would change anything."""
        targets, band = self._targets(weights, prices)
        for vault, weight in weights.items():
            holding = self.holdings.get(vault)
            if holding is None:
                if weight > BAND:
                    return False
            elif (
                not (holding.shares and targets[vault])
                or abs(holding.shares * prices[vault] // WAD - targets[vault]) > band
            ):
                return False
        return True

    def recall(self, weights: Mapping[str, int], prices: Mapping[str, int]) -> None:
        targets, band = self._targets(weights, prices)
        for vault, holding in self.holdings.items():
            if not targets[vault]:
                self._recall(holding, holding.shares)
            elif holding.shares * prices[vault] // WAD > targets[vault] + band:
                self._recall(holding, holding.shares - targets[vault] * WAD // prices[vault])

    def admit(self, candidates: Iterable[str], weights: Mapping[str, int]) -> None:
        """The first half of `allocate`: drop holdings that are empty and weak, and take in strong candidates."""
        for vault, holding in list(self.holdings.items()):
            if weights[vault] <= BAND and holding == Holding():
                del self.holdings[vault]
        for vault in candidates:
            if vault not in self.holdings and weights[vault] > BAND:
                self.holdings[vault] = Holding()

    def fund(self, candidates: Iterable[str], weights: Mapping[str, int], prices: Mapping[str, int]) -> None:
        """The second half: top candidates up to their targets, in the order given, as far as cash goes."""
        targets, band = self._targets(weights, prices)
        spendable = max(self.cash_usd - self._cash_owed(), 0) if self.leaving_shares else self.cash_usd
        for vault in candidates:
            holding = self.holdings.get(vault)
            if holding is None:
                continue
            short = targets[vault] - holding.shares * prices[vault] // WAD - holding.allocating_usd
            if short > band:
                amount = min(short, spendable)
                holding.allocating_usd += amount
                self.cash_usd -= amount
                spendable -= amount

    def settle(self, prices: Mapping[str, int], fills: Mapping[str, tuple[int, int]], deposit_usd: int) -> Settlement:
        """Cross a boundary. `fills` holds, by vault, the shares minted to the index and the dollars paid to it."""
        for vault, (minted_shares, paid_usd) in fills.items():
            holding = self.holdings[vault]
            holding.shares += minted_shares
            holding.recalling_shares = holding.allocating_usd = 0
            self.cash_usd += paid_usd
        if not (deposit_usd or self.leaving_shares):
            return _NO_FLOWS
        total, supply = self.total_usd(prices), self.supply
        minted = deposit_usd * supply // max(total, 1)
        paid = min(self.leaving_shares * total // supply, self.cash_usd)
        self.supply += minted - self.leaving_shares
        self.cash_usd += deposit_usd - paid
        self.leaving_shares = 0
        return Settlement(minted, paid)

    def fractions(self, prices: Mapping[str, int]) -> dict[str, float]:
        """How much of the index is in each holding, for display."""
        total_usd = max(self.total_usd(prices), 1)
        return {vault: holding.shares * prices[vault] // WAD / total_usd for vault, holding in self.holdings.items()}

    def share_price(self, prices: Mapping[str, int]) -> int:
        return self.total_usd(prices) * WAD // self.supply

    def _targets(self, weights: Mapping[str, int], prices: Mapping[str, int]) -> tuple[dict[str, int], int]:
        staying = self.total_usd(prices)
        if self.leaving_shares:
            staying -= self._slice(staying)
        scale, targets = max(sum(map(weights.__getitem__, self.holdings)), WAD), {}
        for vault in self.holdings:
            targets[vault] = staying * weights[vault] // scale
        return targets, staying * BAND // WAD

    def _slice(self, amount: int) -> int:
        return -(-amount * self.leaving_shares // self.supply)

    def _cash_owed(self) -> int:
        return self._slice(self.cash_usd + sum(holding.allocating_usd for holding in self.holdings.values()))

    @staticmethod
    def _recall(holding: Holding, shares: int) -> None:
        holding.shares -= shares
        holding.recalling_shares += shares


def shortlist(listed: Iterable[str], held: Iterable[str], weights: Mapping[str, int]) -> list[str]:
    """The owner's candidates: the listed vaults that it holds, then the strongest others that there is room for."""
    held, listed = set(held), list(listed)
    others = sorted((v for v in listed if v not in held and weights[v] > BAND), key=lambda vault: -weights[vault])
    return [vault for vault in listed if vault in held] + others[: MAX_HOLDINGS - len(held)]
