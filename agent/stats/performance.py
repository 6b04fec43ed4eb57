"""The usual measures of return and risk."""

from math import inf, sqrt
from typing import NamedTuple

from agent.stats.tally import Tally
from agent.units import BPS, YEAR

_ROUNDING = 1e-9
"""A deviation this small comes from rounding prices, and dividing by it would give a ratio in the millions."""


class Measures(NamedTuple):
    sharpe: float | None
    """Yearly, against a riskless rate of zero. None when the returns never vary."""
    sortino: float | None
    """Yearly. None when no round lost."""
    max_drawdown: float
    turnover: float
    """The share of its capital that it trades in an average round, purchases and sales added up."""
    time_invested: float
    """The share of rounds in which it held a position."""
    exposure: float
    """The share of its capital that is invested in an average round."""


def measures(tally: Tally, round_seconds: int) -> Measures:
    rounds = max(tally.rounds, 1)

    def yearly_ratio(squares: float, count: int) -> float | None:
        if rounds < 2 or (deviation := sqrt(squares / count)) < _ROUNDING:
            return None
        return tally.mean_return / deviation * sqrt(YEAR / round_seconds)

    return Measures(
        sharpe=yearly_ratio(tally.deviation_squares, rounds - 1),
        sortino=yearly_ratio(tally.loss_squares, rounds),
        max_drawdown=tally.max_drawdown,
        turnover=tally.turnover_sum_bps / BPS / rounds,
        time_invested=tally.invested_rounds / rounds,
        exposure=tally.invested_sum_bps / BPS / rounds,
    )


def sort_key(figure: float | None) -> float:
    """Sorts the highest figure first, and one that is not defined last."""
    return inf if figure is None else -figure


def net_return(opening_price: int, share_price: int, inference_usd: int, capital_usd: int) -> float:
    """The return after fees and inference, as a fraction. It follows the share price, so a deposit is no profit."""
    gain = (share_price - opening_price) / opening_price if opening_price else 0.0
    return gain - inference_usd / capital_usd if inference_usd else gain
