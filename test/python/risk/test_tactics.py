from hypothesis import given
from hypothesis import strategies as st

from agent.decision import Leg, Proposal, Status
from agent.risk import Params, Tactics
from agent.units import HOUR, MINUTE

ASSETS = ("A", "B", "C")


def ask(*assets):
    return Proposal(tuple(Leg(asset, 1) for asset in assets), 1.0, "")


def tactics(round_seconds=HOUR, **params):
    return Tactics(Params(**params), ASSETS, 10_000, round_seconds)


def play(tactics, proposals):
    return [tactics.decide(r, p) if tactics.due(r) else tactics.hold() for r, p in enumerate(proposals, 1)]


def test_it_holds_between_decisions():
    verdicts = play(tactics(MINUTE, interval_ms=150_000), [ask("A"), ask("B"), ask(), ask("B")])
    assert [(v.legs[0].asset, v.status) for v in verdicts] == [
        ("A", "decided"),
        ("A", "held"),
        ("A", "held"),
        ("B", "decided"),
    ]


def test_a_failure_is_cash_and_the_agent_is_due_again_at_once():
    failed = Proposal((), 0, "", Status.TIMED_OUT)
    verdicts = play(tactics(MINUTE, interval_ms=120_000), [ask("A"), ask(), failed, ask("B")])
    assert [(len(v.legs), v.status) for v in verdicts] == [
        (1, "decided"),
        (1, "held"),
        (0, "timed_out"),
        (1, "decided"),
    ]


def test_a_cooldown_starts_on_leaving_and_rounds_up():
    verdicts = play(tactics(cooldown_hours=2.5), [ask("A"), ask("A"), ask(), ask("A"), ask("A"), ask("A")])
    assert [v.status for v in verdicts] == ["decided"] * 3 + ["cooldown"] * 2 + ["decided"]


def test_a_cooldown_of_whole_rounds_lasts_just_that_long():
    for minutes in range(2, 481):
        agent = tactics(MINUTE, cooldown_hours=minutes / 60)
        play(agent, [ask("A"), ask()])
        assert (agent.cooling(1 + minutes), agent.cooling(2 + minutes)) == ({"A"}, set()), minutes


def test_cash_forced_by_the_chain_starts_a_cooldown():
    agent = tactics(cooldown_hours=2)
    agent.decide(1, ask("A"))
    agent.move_to(1, ())
    assert agent.hold().legs == ()
    assert agent.decide(2, ask("A")).status is Status.COOLDOWN


@given(st.lists(st.sets(st.sampled_from(ASSETS)), max_size=30), st.integers(0, 5), st.integers(1, 4))
def test_no_asset_returns_early_and_no_decision_comes_early(wishes, cooldown, interval):
    agent = tactics(cooldown_hours=cooldown, interval_ms=interval * HOUR * 1_000)
    verdicts = play(agent, [ask(*sorted(wish)) for wish in wishes])
    assert [r for r, v in enumerate(verdicts) if v.status is not Status.HELD] == list(range(0, len(wishes), interval))
    for asset in ASSETS:
        record = "".join("x" if asset in dict(v.legs) else "." for v in verdicts)
        assert all(len(gap) >= cooldown for gap in record.strip(".").split("x") if gap)
