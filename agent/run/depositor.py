"""A depositor in a vault or the index: request, wait for the boundary, claim."""

import time
from collections.abc import Callable
from typing import NamedTuple

from agent.chain.errors import RevertError
from agent.chain.sender import Receipt, Sender
from agent.contracts.contract import Contract
from agent.contracts.deploy import request_deposit
from agent.errors import MettleError
from agent.ledger.timing import skip_delay
from agent.run.derived import board_names
from agent.run.settlement import settle
from agent.run.venue import Venue
from agent.store.battles import ENDED
from agent.units import iso

INDEX = "index"
_SETTLEMENT_PATIENCE_SECONDS = 60
_TRANSACTIONS_SEARCHED = 64


class Fund(NamedTuple):
    name: str
    contract: Contract


class Claimed(NamedTuple):
    deposited_usd: int
    withdrawn_usd: int


def find_fund(venue: Venue, wanted: str) -> Fund:
    """The index, or an official vault by its agent's name or its address."""
    arena, key = venue.arena, wanted.strip().casefold()
    if key in (INDEX, arena.index.address.casefold()):
        return Fund("the index", arena.index)
    names = board_names(arena.fetch_agents())
    for vault, name in names.items():
        if key in (name.casefold(), vault.casefold()):
            return Fund(name, arena.vault(vault))
    raise MettleError(
        f"there is no vault called {wanted}; choose {INDEX} or one of: {', '.join([*names.values()][:20])}"
    )


class Depositor:
    def __init__(self, venue: Venue, sender: Sender, fund: Contract) -> None:
        self._venue, self._arena, self._sender, self._fund = venue, venue.arena, sender, fund
        self._me = sender.address
        local = venue.local
        self._owns_clock = local is not None and not local.attached
        self.paused = self._owns_clock and venue.battle.status != ENDED
        """The battle's chain stands still until its runner resumes, and only the runner may move it on."""
        sender.recover()

    @property
    def shares(self) -> int:
        return int(self._fund.read("balanceOf", self._me))

    def worth_usd(self, shares: int) -> int:
        return int(self._fund.read("convertToAssets", shares))

    def shares_for(self, amount_usd: int) -> int:
        return int(self._fund.read("convertToShares", amount_usd))

    def deposit(self, amount_usd: int) -> int:
        """Returns the boundary at which it will be priced, as `redeem` does."""
        intent = self._intent("deposit")
        return self._request(lambda: request_deposit(self._arena, self._sender, self._fund, amount_usd, intent))

    def redeem(self, shares: int) -> int:
        call, intent = self._fund.call("requestRedeem", shares, self._me, self._me), self._intent("redeem")
        return self._request(lambda: call.send(self._sender, intent))

    def waiting_for(self) -> int | None:
        """The boundary of a request of its own that is not filled yet: a recent one, or one made from this home."""
        grid, filled = self._arena.grid, self._fund.read("filledThrough")
        following = grid.round_at(self._arena.node.head().timestamp) + 1
        sent = self._venue.journal.newest_in_blocks(self._me, _TRANSACTIONS_SEARCHED)
        likely = {*range(following - 8, following + 1), *(grid.round_at(one.block_time or 0) + 1 for one in sent)}
        for boundary in sorted((boundary for boundary in likely if boundary > filled), reverse=True):
            if any(self._fund.read(f"pending{kind}Request", boundary, self._me) for kind in ("Deposit", "Redeem")):
                return boundary
        return None

    def wait(self, boundary: int) -> None:
        """Until the boundary is settled. With no keeper about, the depositor settles it."""
        venue, poll_seconds = self._venue, 0.1 if self._venue.local else 3
        if self._owns_clock and venue.local:
            venue.local.advance_to(self._arena.grid.boundary(boundary))
        while True:
            self._settle()
            if self._fund.read("filledThrough") >= boundary:
                return
            if self._owns_clock:
                self._halt()
            else:
                self._require_hope(boundary)
                time.sleep(poll_seconds)

    def claim(self) -> Claimed:
        """All that is claimable, from this run or an earlier one."""
        deposited_usd = withdrawn_usd = 0
        while amount := self._fund.read("maxDeposit", self._me):
            self._fund.call("deposit(uint256,address)", amount, self._me).send(self._sender, self._intent("claim"))
            deposited_usd += amount
        while shares := self._fund.read("maxRedeem", self._me):
            before_usd = self._arena.usd.read("balanceOf", self._me)
            self._fund.call("redeem", shares, self._me, self._me).send(self._sender, self._intent("claim"))
            withdrawn_usd += self._arena.usd.read("balanceOf", self._me) - before_usd
        return Claimed(deposited_usd, withdrawn_usd)

    def _request(self, send: Callable[[], Receipt]) -> int:
        """The index takes no request while the last boundary at which it had some is unsettled."""
        give_up_at = time.monotonic() + _SETTLEMENT_PATIENCE_SECONDS
        while True:
            try:
                return self._arena.grid.round_at(send().block_time) + 1
            except RevertError as error:
                if error.name == "DepositsClosed":
                    raise MettleError(
                        "deposits are closed here: the market is halted, or the vault is ruined"
                    ) from error
                if error.name != "VaultNotSettled":
                    raise
                if self.paused or time.monotonic() > give_up_at:
                    raise MettleError(
                        "the index is waiting for the last boundary's prices; try again once it is settled"
                    ) from error
                self._settle()
                time.sleep(0.2)

    def _settle(self) -> None:
        if self._owns_clock or not self._venue.local:
            in_index = self._fund is self._arena.index
            vaults = self._fund.read("holdings") if in_index else [self._fund.address]
            settle(self._arena, self._sender, vaults, with_index=in_index)

    def _require_hope(self, boundary: int) -> None:
        """Halting ends a public arena for everyone, so it is left to the depositor's own hand."""
        grid, market = self._arena.grid, self._arena.market
        if self._arena.node.head().timestamp < grid.boundary(boundary) + skip_delay(grid.round_seconds):
            return
        if market.read("latestMark") < boundary and not market.read("halted"):
            allowed_at = grid.boundary(market.read("latestMark") + 1) + market.read("gracePeriod")
            raise MettleError(
                f"boundary {boundary} is long past and has no prices; your request stands. If none come, anyone can "
                f"halt the market from {iso(allowed_at)}, and exits are then at the last price: see docs/depositing.md"
            )

    def _halt(self) -> None:
        """A local battle that was ended with positions open will get no more marks: exits are at the last price."""
        market, local = self._arena.market, self._venue.local
        if local is None or market.read("halted"):
            raise MettleError("the request cannot be filled; the log says why")
        local.advance_to(self._arena.grid.boundary(market.read("latestMark") + 1) + market.read("gracePeriod"))
        market.call("halt").send(self._sender, "halt")

    def _intent(self, action: str) -> str:
        return f"{action}:{self._arena.node.nonce(self._me)}"
