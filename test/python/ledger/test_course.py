"""A run of plain boundaries, against crossing them one at a time."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.decision import Leg
from agent.ledger import Boundary, Outcome, Rails, Vault
from agent.ledger.course import follow, weigh
from agent.ledger.index import Gates, judge
from agent.ledger.vault import MAX_SHARE_PRICE
from agent.review.snapshots import dump_vault
from agent.units import DAY, HOUR, MAX_PRICE, MINUTE, WAD, Grid

POSITIONS = [(), (Leg("A", 10_000),), (Leg("A", 7_000),), (Leg("B", 10_000),), (Leg("B", 1),)]
GATES = Gates(min_epochs=5)


def walk(rng, count, drift, swing):
    price = 10**12
    return [price := min(max(int(price * swing ** rng.gauss(drift, 1)), 1), MAX_PRICE) for _ in range(count)]


def compare(seed, count=120, round_seconds=4 * HOUR, fee_bps=10, loss_bps=500, drift=0.3, swing=1.02):
    """Plays one history both ways, checks that they agree, and returns its crossings and weights."""
    rng = random.Random(seed)
    prices = {asset: walk(rng, count, drift, swing) for asset in "AB"}
    cues = [cue for _ in range(count) for cue in [rng.randrange(3)] * rng.randint(1, 6)][:count]
    policy = {(cue, held): rng.choice(POSITIONS) for cue in range(3) for held in POSITIONS}
    grid = Grid(100 * DAY + rng.randrange(DAY), round_seconds)
    slow, fast = (Vault(grid, fee_bps, Rails(max_daily_loss_bps=loss_bps), launch_round=0) for _ in range(2))

    def cross(vault, place):
        mark = {asset: column[place] for asset, column in prices.items()}
        return vault.cross(place + 1, mark, policy[cues[place], vault.legs], 0 if place else 9_990 * WAD)

    crossings, weights = [cross(slow, 0)], [0]
    cross(fast, 0)
    while (start := len(crossings)) < count:
        end = min(start + rng.randint(1, 60), count)
        for place in range(start, end):
            crossings.append(cross(slow, place))
            weights.append(judge(slow.evidence, place + 1, GATES, crossings[-1].share_price)[0])

        was_invested, ahead = bool(fast.legs), cues[start:end]
        columns = {asset: column[start:end] for asset, column in prices.items()}
        course = follow(fast, start + 1, columns, ahead, lambda place, held, ahead=ahead: policy[ahead[place], held])
        assert weigh(fast.evidence, course, was_invested, GATES) == weights[start:]
        assert list(zip(*course[1:], strict=True)) == [
            (each.share_price, *each.closed[1:], sum(leg.size_bps for leg in each.legs), each.turnover_bps)
            for each in crossings[start:]
        ]
        assert dump_vault(fast) == dump_vault(slow)
    return crossings, weights


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    round_seconds=st.sampled_from([MINUTE, 7 * MINUTE, HOUR, 4 * HOUR, 5 * HOUR, DAY, 2 * DAY]),
    fee_bps=st.sampled_from([0, 1, 10, 100]),
    loss_bps=st.sampled_from([1, 100, 1_000, 10_000]),
    drift=st.sampled_from([-1, 0, 0.3, 1]),
    swing=st.sampled_from([1, 1.0001, 1.02, 1.5, 1e4]),
)
def test_a_course_equals_its_boundaries_one_at_a_time(seed, round_seconds, fee_bps, loss_bps, drift, swing):
    compare(seed, 120, round_seconds, fee_bps, loss_bps, drift, swing)


def test_they_agree_through_tripped_rails_and_on_weights():
    played = [compare(seed, count=400, loss_bps=200) for seed in range(10)]

    assert any(each.outcome is Outcome.RAILED for crossings, _ in played for each in crossings)
    assert len({weight for _, weights in played for weight in weights}) > 100


def test_they_agree_on_a_vault_that_is_ruined_or_reaches_the_highest_share_price():
    played = [compare(seed, count=400, loss_bps=10_000, drift=0, swing=1e9) for seed in range(20)]

    assert {0, MAX_SHARE_PRICE} <= {each.share_price for crossings, _ in played for each in crossings}


@pytest.mark.parametrize(
    ("decision", "state"),
    [(None, Boundary.MARKED), ((), Boundary.SKIPPED), ((Leg("A", 1), Leg("B", 1)), Boundary.MARKED)],
)
def test_a_boundary_that_is_not_plain_is_refused(decision, state):
    vault = Vault(Grid(0, HOUR), 10, Rails())
    vault.cross(1, {"A": 1, "B": 1}, decision, state=state)
    with pytest.raises(ValueError, match="boundary 2 is not plain"):
        follow(vault, 2, {"A": [1], "B": [1]}, [0], lambda *_: ())
