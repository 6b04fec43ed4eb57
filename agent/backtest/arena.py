"""The vaults and the index on the ledger, funded and rebalanced as on a local chain."""

from collections.abc import Container, Mapping
from functools import cached_property

from agent.addresses import local_vault
from agent.battle.board import Candidate, Row, index_view
from agent.decision import Legs
from agent.ledger import Boundary, Crossing, Prices, Rails, Vault
from agent.ledger.index import BAND, Gates, Index, Rule, judge, shortlist
from agent.ledger.vault import STAKE_USD
from agent.settings.arena import ArenaSettings
from agent.units import WAD, Grid


class PaperArena:
    def __init__(
        self,
        rails: Mapping[str, Rails],
        grid: Grid,
        settings: ArenaSettings,
        rule: Rule = judge,
        solo: Container[str] = (),
    ) -> None:
        """`rails` holds each agent's, by name and in order of launch.

        A vault in `solo` may run ahead of the index, so the index's shares in it are kept beside it, and filled at its
        share price. Flows change a share price only by rounding.
        """
        self.vaults = {name: Vault(grid, settings.fee_bps, each) for name, each in rails.items()}
        self.index = Index()
        self.gates = Gates(settings.min_epochs, settings.min_score)
        self.boundary = 0
        """The last that was crossed."""
        self.share_prices = dict.fromkeys(rails, WAD)
        self._weights = {name: rule(vault.evidence, 0, self.gates, WAD)[0] for name, vault in self.vaults.items()}
        self._paid_in_usd = dict.fromkeys(rails, settings.capital_usd * WAD)
        self._settings, self._rule, self._solo = settings, rule, solo
        self.is_busy = max(self._weights.values()) > BAND
        """Whether the index holds a vault, or is about to."""

    def idle_until(self, boundary: int) -> None:
        """Pass over boundaries at which the index was not busy, and every vault ran ahead."""
        self.boundary = boundary

    def quote(self, name: str, share_price: int, weight: int) -> None:
        """Say how a vault that has run ahead stood at the next boundary."""
        self.share_prices[name], self._weights[name] = share_price, weight

    def cross(self, prices: Prices, state: Boundary, sealed: Mapping[str, Legs | None]) -> dict[str, Crossing]:
        """Settle the next boundary. `sealed` has each vault that was not quoted, and its decision for the new round."""
        boundary = self.boundary = self.boundary + 1
        holdings, crossings = self.index.holdings, {}
        capital_usd = self._settings.capital_usd * WAD - STAKE_USD if boundary == 1 else 0
        for name, decision in sealed.items():
            vault, flows = self.vaults[name], (capital_usd, 0)
            if name in holdings and name not in self._solo:
                flows = holdings[name].allocating_usd, holdings[name].recalling_shares
            crossing = crossings[name] = vault.cross(boundary, prices, decision, *flows, state)
            weight, _ = self._rule(vault.evidence, boundary, self.gates, crossing.share_price)
            self.quote(name, crossing.share_price, weight)
        fills = self._fills(crossings) if holdings else {}
        if fills or boundary == 1:
            deposit_usd = self._settings.index_usd * WAD - STAKE_USD if boundary == 1 else 0
            self.index.settle(self.share_prices, fills, deposit_usd)
        self.is_busy = bool(holdings) or max(self._weights.values()) > BAND
        return crossings

    def rebalance(self) -> None:
        """`recall`, then `allocate`, for the next boundary."""
        index, prices, weights = self.index, self.share_prices, self._weights
        if not self.is_busy or index.is_on_target(weights, prices):
            return
        candidates = shortlist(self.vaults, index.holdings, weights)
        if len(candidates) > 1:
            candidates.sort(key=self._addresses.__getitem__)
        index.recall(weights, prices)
        index.admit(candidates, weights)
        index.fund(candidates, weights, prices)

    def account(self, name: str) -> tuple[int, int]:
        """A vault's shares, and all the dollars that went into it less all that came out."""
        holding = self.index.holdings.get(name) if name in self._solo else None
        return self.vaults[name].supply + (holding.shares if holding else 0), self._paid_in_usd[name]

    def _fills(self, crossings: Mapping[str, Crossing]) -> dict[str, tuple[int, int]]:
        fills = {}
        for name, holding in self.index.holdings.items():
            if holding.allocating_usd or holding.recalling_shares:
                if name in self._solo:
                    price = self.share_prices[name]
                    fill = holding.allocating_usd * WAD // max(price, 1), holding.recalling_shares * price // WAD
                else:
                    fill = crossings[name].minted_shares, crossings[name].paid_usd
                fills[name] = fill
                self._paid_in_usd[name] += holding.allocating_usd - fill[1]
        return fills

    def held(self) -> dict[str, float]:
        """The share of the index that is in each vault that it holds."""
        return self.index.fractions(self.share_prices)

    def index_price(self) -> int:
        return self.index.share_price(self.share_prices)

    def index_row(self) -> Row:
        prices = self.share_prices
        vaults = {name: Candidate(name, vault.evidence, prices[name], True) for name, vault in self.vaults.items()}
        return index_view(self.index, self.boundary, self.gates, vaults, self._rule)

    @cached_property
    def _addresses(self) -> dict[str, str]:
        """Where a local chain puts each vault. When cash runs short, `allocate` serves the lowest address first."""
        return {name: local_vault(place) for place, name in enumerate(self.vaults)}
