"""The equity chart, which two pages share."""

from collections.abc import Sequence

from agent.stats import signed_percent
from dashboard import charts
from dashboard.arena import Arena, Player
from dashboard.loaders import Records, sample


def chart(records: Records, arena: Arena, players: Sequence[Player]) -> charts.Chart | None:
    """Net returns, beside the baselines'. The first players get the labels that there is room for."""
    rounds = sample(arena.first_round - 1, arena.settled_round)
    drawn = [*arena.baselines, *players]
    curves = records.curves([player.name for player in drawn], rounds, "net_return")
    series = [
        charts.Series.of(player, from_zero(player, curves[player.name], rounds), place < charts.MAX_LABELS)
        for place, player in enumerate(drawn)
    ]
    return charts.lines(series, rounds, signed_percent, arena.places)


def from_zero(player: Player, values: dict[int, float], rounds: Sequence[int]) -> dict[int, float]:
    """A curve starts at zero, at the end of the round before its player joined."""
    return {max(player.row["first_round"] - 1, rounds[0]): 0.0} | values if values else {}
