"""The reviewer that stands in when an agent has no model: it reads the results and moves one parameter."""

from math import ceil
from typing import Any, NamedTuple

from agent.review.records import Advice, Dossier, Totals, clamp, format_change, format_usd
from agent.review.taunts import taunt
from agent.risk import Params
from agent.settings.review import Voice
from agent.text import count
from agent.units import HOUR

FEWEST_ROUNDS = 3
UP, DOWN = 1, -1

_SIZE_FACTORS: dict[Voice, dict[int, float]] = {
    "plain": {UP: 1.25, DOWN: 0.8},
    "dry": {UP: 1.2, DOWN: 0.6},
    "loud": {UP: 1.5, DOWN: 0.8},
}


class _Diagnosis(NamedTuple):
    finding: str
    remedies: tuple[tuple[str, int], ...]
    """Parameters and directions, the most fitting first."""


_IDLE = _Diagnosis("I sat in cash too much", (("cooldown_hours", DOWN), ("interval_ms", DOWN), ("max_positions", UP)))
_CHURNING = _Diagnosis("Fees did the damage", (("interval_ms", UP), ("cooldown_hours", UP), ("trade_amount", DOWN)))
_LOSING = _Diagnosis("The positions lost", (("trade_amount", DOWN), ("max_positions", DOWN), ("cooldown_hours", UP)))
_WINNING = _Diagnosis("The positions paid", (("trade_amount", UP), ("max_positions", UP), ("cooldown_hours", DOWN)))


def review(dossier: Dossier, voice: Voice) -> Advice:
    params, conclusion = _choose(dossier, voice)
    recent = dossier.recent
    facts = (
        f"In {count(recent.rounds, 'round')} I {'lost' if recent.pnl_usd < 0 else 'made'} "
        f"{format_usd(recent.pnl_usd)} after {format_usd(recent.fee_usd)} of fees, invested in {recent.invested}. "
    )
    return Advice(params, facts + conclusion if recent.rounds else conclusion, taunt(dossier, voice))


def _choose(dossier: Dossier, voice: Voice) -> tuple[Params, str]:
    current = dossier.params
    if dossier.trial_lead_wad is not None:
        return current, "My last change is still on trial."
    if dossier.recent.rounds < FEWEST_ROUNDS:
        return current, "These parameters have too short a record to judge."
    diagnosis = _diagnose(dossier.recent)
    failed = {change.after for change in dossier.changes if not change.kept}
    for name, direction in diagnosis.remedies:
        if name in dossier.bounds:
            moved: dict[str, Any] = {name: clamp(name, _step(dossier, name, direction, voice), dossier.bounds)}
            params = current._replace(**moved)
            if params != current and params not in failed:
                return params, f"{diagnosis.finding}, so I move {format_change(current, params)}."
    return current, f"{diagnosis.finding}, but each remedy is at its bound or was rolled back."


def _diagnose(recent: Totals) -> _Diagnosis:
    if recent.pnl_usd > 0:
        return _WINNING
    if recent.invested * 5 < recent.rounds:
        return _IDLE
    return _CHURNING if 2 * recent.fee_usd > -recent.pnl_usd else _LOSING


def _step(dossier: Dossier, name: str, direction: int, voice: Voice) -> float:
    value: float = getattr(dossier.params, name)
    round_seconds = dossier.profile.round_seconds
    if name == "trade_amount":
        return round(value * _SIZE_FACTORS[voice][direction], 2)
    if name == "max_positions":
        return value + direction
    # Times act in whole rounds, so they move by whole rounds. Hours are rounded down, as risk rounds them up.
    rounds = max(ceil((value * HOUR if name == "cooldown_hours" else value / 1000) / round_seconds), 1)
    seconds = (rounds + direction * ceil(rounds / 4)) * round_seconds
    return seconds * 100 // HOUR / 100 if name == "cooldown_hours" else seconds * 1000
