"""The statistics that the terminal, the report and the dashboard all show."""

from agent.stats.luck import Label, Verdict, verdict
from agent.stats.performance import Measures, measures, net_return, sort_key
from agent.stats.standings import BASELINES, BUY_AND_HOLD, CASH, COIN_FLIP, Standing, board
from agent.stats.tally import Tally
from agent.stats.wording import NOT_DEFINED, dollars, percent, ratio, signed_bps, signed_dollars, signed_percent

__all__ = [
    "BASELINES",
    "BUY_AND_HOLD",
    "CASH",
    "COIN_FLIP",
    "NOT_DEFINED",
    "Label",
    "Measures",
    "Standing",
    "Tally",
    "Verdict",
    "board",
    "dollars",
    "measures",
    "net_return",
    "percent",
    "ratio",
    "signed_bps",
    "signed_dollars",
    "signed_percent",
    "sort_key",
    "verdict",
]
