"""The vaults and the index on the ledger, funded and rebalanced as on a local chain."""

from collections.abc import Mapping
from functools import cached_property

from agent.battle.board import Candidate, Row, index_view
from agent.decision import Legs
from agent.ledger import Boundary, Crossing, Prices, Rails, Vault
from agent.ledger.index import BAND, Gates, Index, Rule, judge, shortlist
from agent.ledger.vault import STAKE_USD
from agent.settings.arena import ArenaSettings
from agent.units import WAD, Grid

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
        return self.index.fractions(self._share_prices)

    def index_price(self) -> int:
        return self.index.share_price(self._share_prices)

    def index_row(self) -> Row:
        prices = self._share_prices
        vaults = {name: Candidate(name, vault.evidence, prices[name], True) for name, vault in self.vaults.items()}
        return index_view(self.index, self.boundary, self._gates, vaults, self._rule)

    @cached_property
    def _addresses(self) -> dict[str, bytes]:
        """Where a local chain puts each vault. When cash runs short, `allocate` serves the lowest address first."""
        import rlp  # type: ignore[import-untyped]
        from eth_hash.auto import keccak

        launches = enumerate(self.vaults, _FIRST_VAULT_NONCE)
        return {name: keccak(rlp.encode([_LOCAL_FACTORY, nonce]))[12:] for nonce, name in launches}
