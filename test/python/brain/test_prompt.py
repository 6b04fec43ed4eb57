from support.situations import situation, view, walk

from agent.brain.prompt import decision_prompt
from agent.decision import Leg
from agent.units import Mode


def text(**changes):
    return "\n".join(decision_prompt(situation(**changes)))


def test_it_gives_persona_home_features_position_fees_and_limits():
    market = {"mETH": view(range(100, 124))}
    prompt = text(persona="Dry {wit}.", market=market, position=(Leg("mETH", 1_250),), fee_bps=25, max_leg_bps=1_500)
    for fact in ("Dry {wit}.", "is mETH", "up 23.00%", "up 5.13%", "mETH 12.5%", "0.25%", "15%", "20%", "45%", "4h"):
        assert fact in prompt


def test_a_replay_shows_no_date_round_or_price_level():
    closes = walk(1)
    elsewhen = {"mETH": view(close * 64 for close in closes)._replace(known_at=5)}
    assert text(market={"mETH": view(closes)}) == text(market=elsewhen, now=5, round=900, timeout_seconds=1)


def test_live_play_shows_the_time_and_the_digits_of_a_tiny_price():
    prompt = text(mode=Mode.LIVE, market={"PEPE": view([0.000000012345] * 24)})
    assert "2025-01-01T00:00:00Z" in prompt and "$0.000000012345," in prompt
    assert "mETH" not in prompt


def test_a_modelled_line_is_labelled():
    assert "USDY: a modelled yield line" in text()
