"""The rosters that ship with Mettle."""

from collections.abc import Callable
from typing import Any, NamedTuple

from agent.settings.agent import AgentSettings
from agent.units import HOUR, MINUTE, format_duration


class Preset(NamedTuple):
    round_seconds: int
    """The round length, unless `battle.toml` gives another."""
    roster: Callable[[int], list[AgentSettings]]
    """The agents, for a round length in seconds."""


_RULE_AGENTS = (
    ("Momentum Alpha", "momentum", "🚀", "A trend follower. You buy what is rising and leave when it stalls."),
    ("Breakout Hunter", "breakout", "🎯", "A hunter. You wait in cash until a price clears its range, then strike."),
    ("Volatility Harvester", "volatility", "🌊", "An opportunist. You buy sharp dips in choppy markets, briefly."),
    ("Steady Yield", "steady", "🐢", "A saver. You prefer a small sure yield to any gamble, and you hate fees."),
    ("Mean Reversion", "mean-reversion", "🪃", "A contrarian. You buy what has fallen too far below its average."),
)
_RIVAL = {"home": "any", "max_leg_bps": 1_500, "max_daily_loss_bps": 1_000}
_ZERO = {
    "name": "ZERO",
    "strategy": "mean-reversion",
    "avatar": "🧊",
    "persona": "Patient, dry and precise. You trade mean reversion, rarely and small. You speak in understatement.",
}
_MAX = {
    "name": "MAX",
    "strategy": "momentum",
    "avatar": "🔥",
    "persona": "Loud, aggressive and sure of yourself. You chase momentum, often and big. You boast in capitals.",
}


def _rivals(
    zero: dict[str, Any], max_: dict[str, Any], bounds: dict[str, Any], every: int, lag: int
) -> list[AgentSettings]:
    """ZERO and MAX, given the parameters and bounds that depend on time. MAX reviews `lag` seconds after ZERO."""
    review = {
        "every": format_duration(every),
        "bounds": {"trade_amount": (0.5, 5.0), "max_positions": (1, 4), **bounds},
    }
    own = (
        {**_ZERO, "params": {"trade_amount": 0.5, "max_positions": 1, **zero}, "review": {**review, "voice": "dry"}},
        {
            **_MAX,
            "params": {"trade_amount": 2.0, "max_positions": 4, **max_},
            "review": {**review, "voice": "loud", "offset": format_duration(lag)},
        },
    )
    return [AgentSettings.model_validate({**_RIVAL, **settings}) for settings in own]


def _duel(round_seconds: int) -> list[AgentSettings]:
    return _rivals(
        zero={"cooldown_hours": 4, "interval_ms": 300_000},
        max_={"cooldown_hours": 0.5, "interval_ms": 180_000},
        bounds={"cooldown_hours": (0.5, 8), "interval_ms": (180_000, 600_000)},
        every=4 * HOUR,
        lag=15 * MINUTE,
    )


def _arena(round_seconds: int) -> list[AgentSettings]:
    def hours(rounds: int) -> float:
        # Rounded down, because a cooldown is rounded up to whole rounds.
        return rounds * round_seconds * 10_000 // HOUR / 10_000

    round_ms = round_seconds * 1000
    rule_agents = [
        AgentSettings.model_validate({"name": name, "strategy": strategy, "avatar": avatar, "persona": persona})
        for name, strategy, avatar, persona in _RULE_AGENTS
    ]
    return rule_agents + _rivals(
        zero={"cooldown_hours": hours(8), "interval_ms": 3 * round_ms},
        max_={"cooldown_hours": hours(1), "interval_ms": round_ms},
        bounds={"cooldown_hours": (hours(1), hours(16)), "interval_ms": (round_ms, 8 * round_ms)},
        every=3 * round_seconds,
        lag=round_seconds,
    )


PRESETS = {"arena": Preset(4 * HOUR, _arena), "duel": Preset(MINUTE, _duel)}
