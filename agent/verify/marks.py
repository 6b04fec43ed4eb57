"""Holds the reporters' marks against prices from elsewhere."""

from collections.abc import Mapping

from agent.battle.books import Books, MismatchError
from agent.contracts.records import Page
from agent.errors import MettleError
from agent.ledger import Boundary, Crossing, Outcome
from agent.market.base import Market, NoPriceError
from agent.units import BPS, PRICE_SCALE, iso


class RealPrices:
    def __init__(self, market: Market, tolerance_bps: int) -> None:
        self._market, self._tolerance_bps = market, tolerance_bps
        self._checked = self._unchecked = self._skipped_with_price = 0
        self._worst_bps = 0.0
        self._why_unchecked = ""
        self._assets_left_out: list[str] = []

    def check(self, page: Page, before: Mapping[str, Crossing], books: Books) -> None:
        if page.state not in (Boundary.MARKED, Boundary.SKIPPED):
            return
        try:
            real = self._market.mark(page.boundary).prices
        except NoPriceError as error:
            self._unchecked += page.state is Boundary.MARKED
            self._why_unchecked = self._why_unchecked or str(error)
            return
        if page.state is Boundary.SKIPPED:
            sealed = any(entry.outcome is not Outcome.NONE for entry in page.entries.values())
            self._skipped_with_price += sealed or any(crossing.legs for crossing in before.values())
            return
        for asset, price in real.items():
            off_bps = abs(page.prices[asset] - price) * BPS / price
            if off_bps > self._tolerance_bps:
                at = iso(self._market.grid.boundary(page.boundary))
                raise MismatchError(
                    f"the mark of {asset} at boundary {page.boundary} ({at}) is "
                    f"{page.prices[asset] / PRICE_SCALE:.8g}, {off_bps:,.0f} bps from the real "
                    f"{price / PRICE_SCALE:.8g}"
                )
            self._worst_bps = max(self._worst_bps, off_bps)
        self._checked += 1
        self._assets_left_out = [asset for asset in page.prices if asset not in real]

    def conclude(self, books: Books, last_sealable_round: int) -> str:
        if self._unchecked and not self._checked:
            raise MettleError(f"these prices cover none of the chain's marks: {self._why_unchecked}")
        skipped = "Boundaries skipped with a decision or a position at stake, though a price exists"
        return (
            f"{self._checked:,} marks match the real prices, the furthest by {self._worst_bps:.1f} bps."
            + f" {self._unchecked:,} had no price to be held against." * bool(self._unchecked)
            + f" Not checked: {', '.join(self._assets_left_out)}." * bool(self._assets_left_out)
            + f" {skipped}: {self._skipped_with_price:,}." * bool(self._skipped_with_price)
        )
