"""The vaults and the index on the ledger, funded and rebalanced as on a local chain."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from agent.decision import Legs
from agent.ledger import Boundary, Crossing, Evidence, Prices, Rails, Vault
from agent.ledger.index import BAND, Gates, Index, judge, shortlist
from agent.ledger.vault import STAKE_USD
from agent.settings.arena import ArenaSettings
from agent.units import WAD, Grid

Rule = Callable[[Evidence, int, Gates, int], tuple[int, str]]
"""Gives a vault its weight in a round, and the reason, as `judge` does."""

_LOCAL_FACTORY = bytes.fromhex("a513E6E4b8f2a923D98304ec87F64353C4D5C853")
_FIRST_VAULT_NONCE = 3


class PaperArena:
    def __init__(self, rails: Mapping[str, Rails], grid: Grid, settings: ArenaSettings, rule: Rule = judge) -> None:
        """`rails` holds each agent's, by name and in order of launch."""
        self.vaults = {name: Vault(grid, settings.fee_bps, each) for name, each in rails.items()}
        self.index = Index()
        self.boundary = 0
        """The last that was crossed."""
        self._share_prices = dict.fromkeys(rails, WAD)
        self._settings, self._gates, self._rule = settings, Gates(settings.min_epochs, settings.min_score), rule

    def cross(self, prices: Prices, state: Boundary, sealed: Mapping[str, Legs]) -> list[Crossing]:
        """Settle the next boundary. `sealed` holds, by name, the decisions for the round that it opens."""
        boundary = self.boundary = self.boundary + 1
        holdings, share_prices = self.index.holdings, self._share_prices
        capital_usd = self._settings.capital_usd * WAD - STAKE_USD if boundary == 1 else 0
        crossings, fills = [], {}
        for name, vault in self.vaults.items():
            decision = sealed.get(name)
            if name in holdings and ((holding := holdings[name]).allocating_usd or holding.recalling_shares):
                flows = holding.allocating_usd, holding.recalling_shares
                crossing = vault.cross(boundary, prices, decision, *flows, state)
                fills[name] = crossing.minted_shares, crossing.paid_usd
            else:
                crossing = vault.cross(boundary, prices, decision, capital_usd, 0, state)
            share_prices[name] = crossing.share_price
            crossings.append(crossing)
        if fills or boundary == 1:
            self.index.settle(share_prices, fills, self._settings.index_usd * WAD - STAKE_USD if boundary == 1 else 0)
        return crossings

    def rebalance(self) -> None:
        """`recall`, then `allocate`, for the next boundary."""
        index, rule, prices, weights = self.index, self._rule, self._share_prices, {}
        for name, vault in self.vaults.items():
            weights[name] = rule(vault.evidence, self.boundary, self._gates, prices[name])[0]
        if index.holdings or max(weights.values()) > BAND:
            candidates = shortlist(self.vaults, index.holdings, weights)
            if len(candidates) > 1:
                candidates.sort(key=self._addresses.__getitem__)
            index.recall(weights, prices)
            index.admit(candidates, weights)
            index.fund(candidates, weights, prices)

    def held(self) -> dict[str, float]:
        """The share of the index that is in each vault that it holds."""
        prices = self._share_prices
        total_usd = max(self.index.total_usd(prices), 1)
        return {name: each.shares * prices[name] // WAD / total_usd for name, each in self.index.holdings.items()}

    def index_price(self) -> int:
        return self.index.share_price(self._share_prices)

    def index_row(self) -> dict[str, Any]:
        """As much of a row of `index_rounds` as the terminal and the report show."""
        judged = {
            name: self._rule(vault.evidence, self.boundary, self._gates, self._share_prices[name])
            for name, vault in self.vaults.items()
        }
        held, scale = self.held(), max(sum(weight for weight, _ in judged.values()), WAD)
        vaults = [
            {
                "agent": name,
                "held": held.get(name, 0.0),
                "target": weight / scale,
                "strength": self.vaults[name].evidence.strength(self.boundary) / WAD,
                "standing": str(standing),
                "listed": True,
            }
            for name, (weight, standing) in judged.items()
        ]
        totals = {"total_usd": self.index.total_usd(self._share_prices), "cash_usd": self.index.cash_usd}
        return {"share_price": self.index_price(), **totals, "vaults": vaults}

    @cached_property
    def _addresses(self) -> dict[str, bytes]:
        """Where a local chain puts each vault. When cash runs short, `allocate` serves the lowest address first."""
        import rlp  # type: ignore[import-untyped]
        from eth_hash.auto import keccak

        launches = enumerate(self.vaults, _FIRST_VAULT_NONCE)
        return {name: keccak(rlp.encode([_LOCAL_FACTORY, nonce]))[12:] for nonce, name in launches}
