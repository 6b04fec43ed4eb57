import pytest
from support.duel import ScriptedModel

from agent.decision import Status
from agent.review.announcer import AgentFacts, Announcer, RoundFacts, rule_line

ZERO, MAX = AgentFacts("ZERO", 10, 12, 2), AgentFacts("MAX", 5, 1, -4)


def lines(*agents, skipped=False):
    return {rule_line(RoundFacts(round_, agents, skipped)) for round_ in range(60)}


@pytest.mark.parametrize(
    ("agents", "word"),
    [
        ((ZERO, MAX._replace(rolled_back=True)), "back"),
        ((ZERO, MAX._replace(railed=True)), "rail"),
        ((ZERO, AgentFacts("MAX", 5, 15, 10)), "zero"),
    ],
)
def test_big_news_is_always_told_in_more_than_one_way(agents, word):
    assert len(lines(*agents)) > 1
    assert all("MAX" in line and word in line.lower() for line in lines(*agents))


def test_a_skipped_boundary_is_told():
    assert all("skipped" in line for line in lines(ZERO, MAX, skipped=True))


def test_ordinary_rounds_take_turns_among_true_stories():
    told = lines(ZERO._replace(streak=4), MAX)
    assert len(told) >= 6
    assert "ZERO leads MAX by 11.0 bps." in told or "MAX has 11.0 bps to make up on ZERO." in told
    assert any("4 " in line and "ZERO" in line for line in told)


def test_a_tie_has_no_leader_and_a_lone_agent_no_race():
    assert all("level" in line for line in lines(AgentFacts("ZERO", 0, 0, 0), AgentFacts("MAX", 0, 0, 0)))
    assert all("2.0 bps" in line for line in lines(ZERO))


def test_a_models_line_is_labelled_as_one():
    model = ScriptedModel('"ZERO glides\non at +12.0 bps!"')
    assert Announcer(model).comment(RoundFacts(7, (ZERO, MAX)), 0) == ("ZERO glides on at +12.0 bps!", "model")


@pytest.mark.parametrize("answer", [Status.TIMED_OUT, "", "What a round!", "MAX is up 900 bps!", "MAX " * 99])
def test_a_failed_or_inventive_model_gives_way_to_the_rule(answer):
    facts = RoundFacts(7, (ZERO, MAX))
    assert Announcer(ScriptedModel(answer)).comment(facts, 0) == (rule_line(facts), "rule")
