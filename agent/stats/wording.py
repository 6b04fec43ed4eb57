"""How figures are written, wherever they are shown."""

from decimal import Decimal

from agent.units import WAD

NOT_DEFINED = "not defined"
_LONGEST = 1e15


def percent(fraction: float | None, places: int = 1) -> str:
    """0.123 is `12.3%`."""
    return NOT_DEFINED if fraction is None else _number(fraction * 100, places) + "%"


def signed_percent(fraction: float | None, places: int = 2) -> str:
    """0.0123 is `+1.23%`."""
    return NOT_DEFINED if fraction is None else _number(fraction * 100, places, plus="+") + "%"


def signed_bps(bps: float | None) -> str:
    """-1234.4 is `-1,234 bps`."""
    return NOT_DEFINED if bps is None else _number(bps, 0, plus="+") + " bps"


def ratio(value: float | None) -> str:
    """A Sharpe or Sortino ratio: `1.25`."""
    return NOT_DEFINED if value is None else _number(value, 2)


def dollars(usd: int) -> str:
    """A WAD, to the cent: `$1,234.50`."""
    return _number(Decimal(usd) / WAD, 2, unit="$")


def signed_dollars(usd: int) -> str:
    """A WAD, to the cent: `+$12.50`."""
    return _number(Decimal(usd) / WAD, 2, plus="+", unit="$")


def _number(value: float | Decimal, places: int, plus: str = "", unit: str = "") -> str:
    """What rounds to zero gets no sign, because it shows neither a gain nor a loss."""
    digits = format(value, f",.{places}f" if -_LONGEST < value < _LONGEST else ".1e").removeprefix("-")
    sign = "" if not digits.strip("0.") else "-" if value < 0 else plus
    return sign + unit + digits
