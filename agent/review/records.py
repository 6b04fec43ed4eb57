"""What goes into a review, and what comes out of it."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Annotated, NamedTuple, Protocol

from pydantic import PlainSerializer

from agent.brain.base import Profile
from agent.decision import Legs, Source
from agent.review.snapshots import Json
from agent.risk import Params
from agent.settings.review import Bounds
from agent.units import WAD

Exact = Annotated[int, PlainSerializer(str)]
"""An integer that is saved as text, because it may be too large for a reader of JSON."""


class RoundResult(NamedTuple):
    """One settled round of the live agent. Dollars and the return are WADs, net of fees."""

    round: int
    legs: Legs
    return_wad: int
    turnover_bps: int
    fee_usd: int
    pnl_usd: int


class Totals(NamedTuple):
    """The sum of a run of settled rounds."""

    rounds: int = 0
    invested: int = 0
    """Rounds with a position."""
    wins: int = 0
    """Rounds with a position that made money."""
    trades: int = 0
    """Rounds that changed the position."""
    return_wad: Exact = 0
    fee_usd: Exact = 0
    pnl_usd: Exact = 0

    def plus(self, result: RoundResult) -> "Totals":
        rounds, invested, wins, trades, return_wad, fee_usd, pnl_usd = self
        return Totals(
            rounds + 1,
            invested + bool(result.legs),
            wins + (result.return_wad > 0),
            trades + (result.turnover_bps > 0),
            (WAD + return_wad) * (WAD + result.return_wad) // WAD - WAD,
            fee_usd + result.fee_usd,
            pnl_usd + result.pnl_usd,
        )


class Public(NamedTuple):
    """All that an agent may know of its rivals."""

    scoreboard: Sequence[tuple[str, float]] = ()
    """Each agent's name and its return so far in basis points, in any order."""
    taunts: Sequence[tuple[str, str]] = ()
    """The newest messages of the troll box, oldest first: who said it, and what."""


class Change(NamedTuple):
    """An earlier rewrite and what followed."""

    before: Params
    after: Params
    lead_wad: Exact
    """How far the new version finished its trial ahead of the old one."""
    kept: bool


class Dossier(NamedTuple):
    """All that a reviewer is told."""

    profile: Profile
    number: int
    """How many reviews came before this one."""
    params: Params
    bounds: Bounds
    recent: Totals
    overall: Totals
    changes: tuple[Change, ...]
    consecutive_holds: int
    trial_lead_wad: int | None
    """How far the version on trial is ahead so far. None when there is no trial, and so the parameters may change."""
    public: Public


class Advice(NamedTuple):
    """A reviewer's answer, within the bounds."""

    params: Params
    reasoning: str
    taunt: str
    warnings: tuple[str, ...] = ()


class ReviewStatus(StrEnum):
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    COMMENTED = "commented"
    HELD = "held"
    KEPT = "kept"
    ROLLED_BACK = "rolled_back"


class Review(NamedTuple):
    """A review, or a trial's verdict. `version` and `params` are those in force afterwards."""

    round: int
    status: ReviewStatus
    source: Source
    model: str
    version: int
    params: Params
    previous: Params
    reasoning: str
    warnings: tuple[str, ...]
    consecutive_holds: int
    trial_ends_round: int | None
    at: int

    def row(self) -> Json:
        """As the `reviews` table has it."""
        return {
            **self._asdict(),
            "step": 0 if self.status in (ReviewStatus.KEPT, ReviewStatus.ROLLED_BACK) else 1,
            "params": self.params._asdict(),
            "previous": self.previous._asdict(),
        }


class Archive(Protocol):
    def save(self, review: Review, taunt: str, state: Callable[[], Json]) -> None:
        """Record all three or none, and raise if none. `state()` is the learner as it will be once this returns."""


class MemoryArchive:
    """The archive of a backtest, which never resumes and so needs no state."""

    def __init__(self) -> None:
        self.reviews: list[Review] = []
        self.taunts: list[tuple[int, str]] = []
        """The round and the text."""

    def save(self, review: Review, taunt: str, state: Callable[[], Json]) -> None:
        self.reviews.append(review)
        if taunt:
            self.taunts.append((review.round, taunt))


def format_value(value: float) -> str:
    return f"{value:.12g}"


def format_change(before: Params, after: Params) -> str:
    return ", ".join(
        f"{name} {format_value(old)} to {format_value(new)}"
        for name, old, new in zip(Params._fields, before, after, strict=True)
        if old != new and old is not None and new is not None
    )


def format_usd(amount_usd: int) -> str:
    return f"${abs(amount_usd) / WAD:,.2f}"


def clamp(name: str, value: float, bounds: Bounds) -> float:
    """The allowed value of a parameter that is nearest to `value`."""
    low, high = bounds[name]
    within = min(max(value, low), high)
    return round(within) if name in ("max_positions", "interval_ms") else float(within)
