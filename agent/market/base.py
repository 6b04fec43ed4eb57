"""What the rest of Mettle sees of a market."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from agent.errors import MettleError
from agent.units import Grid, Mode

if TYPE_CHECKING:
    from agent.market.series import Floats


class NoPriceError(MettleError):
    """There is no price that can be trusted. The message names the asset and the cause."""


class AssetView(NamedTuple):
    """One asset as it was known at one moment. Features are fractions, computed from `closes` alone."""

    closes: Sequence[float]
    """The context: the last closes, oldest first."""
    known_at: int
    """When the last close became known."""
    bar_seconds: int
    price: float
    trend: float
    """The return across the whole context."""
    move: float
    """The return across its last quarter."""
    volatility: float
    """The standard deviation of one bar's return."""
    stretch: float
    """How many standard deviations the last close lies above the mean close."""
    breakout: float
    """The last close over the highest earlier one, less 1."""
    modelled: bool
    """A modelled yield line, not a traded price."""

    @property
    def context(self) -> int:
        return len(self.closes)


class AssetHistory(NamedTuple):
    """An asset's views for many rounds, with an array in place of each feature. No agent's own code may see one."""

    context: int
    bar_seconds: int
    price: "Floats"
    trend: "Floats"
    move: "Floats"
    volatility: "Floats"
    stretch: "Floats"
    breakout: "Floats"
    modelled: bool


Snapshot = Mapping[str, AssetView]


class Mark(NamedTuple):
    observed_at: int
    prices: Mapping[str, int]
    """Each asset's price in units of `PRICE_SCALE`, in the order of `Market.assets`."""


class Span(NamedTuple):
    """Rounds in a row, each of which has a snapshot and a mark at its opening boundary."""

    rounds: range
    histories: Mapping[str, AssetHistory]
    prices: Mapping[str, Sequence[int]]
    """Each asset's marks."""


class Market(Protocol):
    @property
    def mode(self) -> Mode: ...

    @property
    def grid(self) -> Grid: ...

    @property
    def assets(self) -> tuple[str, ...]:
        """The symbols that have data."""

    @property
    def last_boundary(self) -> int | None:
        """The last boundary that can ever be marked; None when there is no end."""

    @property
    def notes(self) -> Sequence[str]:
        """What the user should be told: assets left out, gaps, modelled lines."""

    @property
    def fingerprint(self) -> str:
        """Equal for two markets exactly when they give the same prices."""

    def snapshot(self, round_: int) -> Snapshot:
        """What is known while `round_` can still be sealed: strictly before its boundary. Raises `NoPriceError`."""

    def mark(self, boundary: int) -> Mark:
        """The prices observed at a boundary, or within the tolerance after it. Raises `NoPriceError`."""

    def span(self, after: int, last: int) -> Span | None:
        """Some of the rounds that follow `after`, up to `last`. None unless `after` could be part of it too."""
