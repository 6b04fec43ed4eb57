"""The delays that follow from a round's length. Mirrors the constructor of `src/Market.sol`."""

from agent.units import DAY, MINUTE


def seal_lead(round_seconds: int) -> int:
    """How long before its boundary a round closes to decisions."""
    return min(round_seconds // 12, MINUTE)


def mark_tolerance(round_seconds: int) -> int:
    """How long after its boundary a mark may have been observed."""
    return min(round_seconds // 4, 5 * MINUTE)


def skip_delay(round_seconds: int) -> int:
    """How long a boundary must stay unpriced before it can be skipped."""
    return min(max(round_seconds, 10 * MINUTE), DAY)
