import pytest
from hypothesis import given
from hypothesis import settings as budget
from hypothesis import strategies as st

from agent.decision import Leg, Proposal, Status
from agent.risk import Limits, check

ASSETS = ("A", "B", "C", "D", "E", "F")
LIMITS = Limits(ASSETS)


def ask(conviction=1.0, **sizes):
    return Proposal(tuple(Leg(*leg) for leg in sizes.items()), conviction, "why")


@pytest.mark.parametrize(("conviction", "size_bps"), [(0.45, 2_500), (0.725, 6_250), (1, 10_000), (7, 10_000)])
def test_size_runs_from_a_quarter_at_the_floor_to_all_at_full_conviction(conviction, size_bps):
    assert check(ask(conviction, A=1), LIMITS).legs == (("A", size_bps),)


@pytest.mark.parametrize(
    ("proposal", "status"),
    [
        (ask(0.0), Status.DECIDED),
        (ask(A=0), Status.DECIDED),
        (ask(0.4499, A=1), Status.LOW_CONVICTION),
        (ask(float("nan"), A=1), Status.LOW_CONVICTION),
        (ask(A=1, DOGE=1), Status.UNKNOWN_ASSET),
        (ask(A=1)._replace(status=Status.CUT_OFF), Status.CUT_OFF),
    ],
)
def test_cash_has_its_reason(proposal, status):
    assert check(proposal, LIMITS)[:2] == ((), status)


def test_the_total_is_shared_as_asked_then_capped_and_each_change_is_told():
    verdict = check(ask(A=300, B=100), LIMITS._replace(max_leg_bps=6_000))
    assert verdict.legs == (("A", 6_000), ("B", 2_500))
    assert verdict.adjustments == (
        "A sized by conviction: 300 to 7500 bps",
        "A capped by the size rail: 7500 to 6000 bps",
        "B sized by conviction: 100 to 2500 bps",
    )


def test_an_asset_asked_for_twice_is_one_leg():
    proposal = Proposal((Leg("A", 1), Leg("B", 2), Leg("A", 1)), 1, "")
    assert check(proposal, LIMITS).legs == (("A", 5_000), ("B", 5_000))


def test_the_smallest_legs_go_first_and_a_cooling_one_takes_no_place():
    verdict = check(ask(A=1, B=3, C=9, D=2), LIMITS._replace(max_positions=2), cooling={"C"})
    assert verdict.legs == (("B", 6_000), ("D", 4_000))
    assert check(ask(C=9), LIMITS, cooling={"C"})[:2] == ((), Status.COOLDOWN)


@pytest.mark.parametrize(("trade_amount", "size_bps"), [(0.5, 150), (2, 600), (33, 5_000)])
def test_a_trade_amount_fixes_each_leg_within_the_book(trade_amount, size_bps):
    verdict = check(ask(0.5, A=9_000, B=1), LIMITS._replace(trade_amount=trade_amount))
    assert verdict.legs == (("A", size_bps), ("B", size_bps))


legs = st.lists(st.builds(Leg, st.sampled_from(ASSETS), st.integers(-10, 10_000) | st.integers()), max_size=8)
proposals = st.builds(
    Proposal, legs.map(tuple), st.floats(0.4, 1) | st.floats(), st.just(""), st.just(Status.DECIDED), st.none()
)
limits = st.builds(
    Limits, st.just(ASSETS), st.integers(1, 10_000), st.integers(1, 4), st.none() | st.floats(0, 33, exclude_min=True)
)
cooling = st.sets(st.sampled_from(ASSETS), max_size=3)


@budget(max_examples=400)
@given(proposals, limits, cooling)
def test_no_proposal_passes_the_limits_or_is_changed_in_silence(proposal, limits, cooling):
    verdict = check(proposal, limits, cooling)
    held, asked = dict(verdict.legs), {asset for asset, size in proposal.legs if size > 0}
    assert len(held) == len(verdict.legs) <= limits.max_positions
    assert all(type(size) is int and 0 < size <= limits.max_leg_bps for size in held.values())
    assert sum(held.values()) <= 10_000
    assert held.keys() <= asked - cooling
    assert verdict.adjustments or held == {a: sum(s for b, s in proposal.legs if b == a and s > 0) for a in asked}


@given(proposals, limits, st.floats(0, 1), st.floats(0, 1))
def test_more_conviction_never_means_a_smaller_leg(proposal, limits, one, other):
    less, more = (dict(check(proposal._replace(conviction=c), limits).legs) for c in sorted((one, other)))
    assert all(more[asset] >= size for asset, size in less.items())
