"""How often the verdict mistakes luck for skill, and how often it finds skill that is there."""

from collections.abc import Iterator

from support import fields

from agent.stats import Tally, percent
from bench.harness import Figure, seconds

MOST_FOOLED = 0.06
SEED = 2_026


def measure() -> Iterator[Figure]:
    year = fields.ROUNDS_A_YEAR
    cases = [(luck, "after a year", year, 1) for luck in fields.LUCK]
    cases += [(luck, "at any of 100 looks in 1,000 rounds", 1_000, 100) for luck in ("wild swings", "rare crashes")]
    for luck, when, rounds, looks in cases:
        share = fields.share_of_fields_fooled(luck, rounds, SEED, looks)
        what = f"Of 1,000 fields of 20 without skill ({luck}), those that name one {when}"
        yield Figure(what, percent(share), f"at most {percent(MOST_FOOLED, 0)}", share <= MOST_FOOLED)
    for sharpe, years in ((2, 1), (2, 4), (3, 1), (3, 2), (3, 4), (5, 1)):
        share = fields.share_found(sharpe, years * year, SEED)
        yield Figure(
            f"A planted agent of yearly Sharpe {sharpe} among 20 is found at the end of year {years}", percent(share)
        )

    tally, calls = Tally(), 10_000
    each = seconds(lambda: [tally.extended([0.01], [100], [5_000]) for _ in range(calls)]) / calls
    yield Figure("Adding one round to a tally", f"{each * 1e6:.1f} µs", "under 100 µs", each < 100e-6)
