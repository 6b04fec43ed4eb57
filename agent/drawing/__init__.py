"""What the dashboard's charts and a backtest report's have in common: the colours, and the ticks of an axis."""

from math import ceil, floor, log10
from pathlib import Path

COLOURS = 8
PALETTE_CSS = Path(__file__).with_name("palette.css").read_text(encoding="utf-8")
_MOST_PARTS = 7
_DUST = 1e-9


def round_step(span: float, most: int = _MOST_PARTS) -> float:
    """The smallest round number that cuts `span` into at most `most` parts."""
    power = 10.0 ** floor(log10(span / most))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= span / most)


def ticks(low: float, high: float) -> tuple[list[float], int]:
    """The round numbers in a range, and the decimal places that tell them apart as percentages."""
    step = round_step(high - low)
    counts = range(ceil(low / step - _DUST), floor(high / step + _DUST) + 1)
    return [count * step for count in counts], max(0, -floor(log10(step * 100) + _DUST))
