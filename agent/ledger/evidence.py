"""The running totals behind the index rule. Mirrors `src/libraries/Evidence.sol`."""

from dataclasses import dataclass
from math import isqrt

from agent.units import HOUR, WAD

DECAY = 999_358_402_966_493_287
"""2^(-1/1080): a round's return counts half as much 1,080 rounds later."""
DECAY_SQUARED = DECAY * DECAY // WAD
MAX_RETURN = 1_000_000 * WAD
_FLOOR_SQUARED_AT_4H = (25 * WAD // 10_000) ** 2 // WAD


def floor_squared(round_seconds: int) -> int:
    """The least that a round adds to `q`: 25 bps at four hours, scaled by the root of the round length, squared."""
    return _FLOOR_SQUARED_AT_4H * round_seconds // (4 * HOUR)


def _power(base: int, exponent: int) -> int:
    result = WAD
    while exponent:
        if exponent & 1:
            result = result * base // WAD
        base = base * base // WAD
        exponent >>= 1
    return result


def divide(numerator: int, denominator: int) -> int:
    """Division as Solidity does it: toward zero."""
    return numerator // denominator if numerator >= 0 else -(-numerator // denominator)


@dataclass(slots=True)
class Evidence:
    floor_squared: int
    through: int
    """The boundary up to which rounds are counted."""
    s: int = 0
    q: int = 0
    decided: int = 0
    score_sum: int = 0
    last_position_round: int = 0

    def at(self, boundary: int) -> tuple[int, int]:
        """`s` and `q` once the rounds up to `boundary` have passed idle."""
        if boundary <= self.through:
            return self.s, self.q
        decay = _power(DECAY, boundary - self.through)
        squared = decay * decay // WAD
        floors = self.floor_squared * (WAD - squared) // (WAD - DECAY_SQUARED)
        return divide(self.s * decay, WAD), self.q * squared // WAD + floors

    def add(self, boundary: int, return_wad: int) -> None:
        """Count the return of the round that ended at `boundary`."""
        if self.through < boundary - 1:
            self.s, self.q = self.at(boundary - 1)
        x = return_wad if return_wad < MAX_RETURN else MAX_RETURN
        square = x and x * x // WAD
        s = self.s
        self.s = x + s * DECAY // WAD if s >= 0 else x - -s * DECAY // WAD  # `divide`, less the cost of a call
        self.q = self.q * DECAY_SQUARED // WAD + (square if square > self.floor_squared else self.floor_squared)
        self.through = boundary

    def strength(self, boundary: int) -> int:
        """`s / sqrt(q)` as a WAD: how many standard errors the decayed mean return is above zero."""
        s, q = self.at(boundary)
        return divide(s * WAD, isqrt(q * WAD)) if q else 0
