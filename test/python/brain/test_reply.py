import json

import pytest
from hypothesis import given
from hypothesis import settings as budget
from hypothesis import strategies as st
from support.models import decision
from support.situations import ASSETS

from agent.brain.answer import read_reply
from agent.brain.reply import MAX_REPLY_CHARS, ReplyError, extract_object
from agent.decision import Leg, Status, rationale_payload
from agent.risk import Limits, check
from agent.text import MAX_LINE_CHARS, keep_secret

GOOD, OTHER = decision("mETH", 1_500), decision("fBTC", 9_000)


def legs(*pairs):
    asked = [{"asset": asset, "sizeBps": size} for asset, size in pairs]
    return json.dumps({"legs": asked, "conviction": 0.8, "rationale": "why"})


WRAPPED = {
    "bare": GOOD,
    "legs": legs(("mETH", 1_500)),
    "a cash leg beside it": legs(("mETH", 1_500), ("cash", 8_500)),
    "an empty leg beside it": legs(("mETH", 1_500), ("fBTC", 0)),
    "fence": f"Sure!\n```json\n{GOOD}\n```\nGood luck :-}}",
    "braces and a lone quote in prose": f'The set {{a, b}} is 5" wide [1, 2. {GOOD}',
    "thinking": f"<think>{OTHER}</think>{GOOD}",
    "thinking in capitals, afterwards": f"{GOOD}<THINKING>{OTHER}</THINKING>",
    "thinking opened by the template": f'{OTHER} or {{"asset": "MNT", no. </think> {GOOD}',
    "a tag in the rationale": decision("mETH", 1_500, rationale="I </think> so <think>"),
    "a decision in the rationale": decision("mETH", 1_500, rationale=OTHER),
    "list": f"[{GOOD}]",
    "wrapper": f'{{"decision": {GOOD}}}',
    "repeated": f"{GOOD}\nFinal answer: {GOOD}",
    "unrelated object": f'{{"trend": NaN}} {GOOD} {{"note": 1}}',
    "format quoted first": f'You want {{"asset": <name>, "sizeBps": <n>}}. {GOOD}',
    "trailing comma": GOOD[:-1] + ",\n}",
    "line break and stray backslash in a string": GOOD.replace("trend", "\\$3\n"),
    "numbers in quotes": decision("mETH", "1500", "0.8"),
    "size as a float": decision("mETH", 1500.0),
    "snake case": GOOD.replace("sizeBps", "size_bps"),
    "letter case": decision(" METH ", 1_500),
}

UNTRUSTED = {
    "empty": ("", Status.MALFORMED),
    "prose": ("I would buy mETH.", Status.MALFORMED),
    "invalid JSON": ('{"asset": mETH}', Status.MALFORMED),
    "two decisions": (GOOD + OTHER, Status.AMBIGUOUS),
    "two in a list": (f"[{GOOD}, {OTHER}]", Status.AMBIGUOUS),
    "a broken change of mind": (GOOD + ' No: {"asset": fBTC}', Status.AMBIGUOUS),
    "a key twice": (GOOD[:-1] + ', "asset": "fBTC"}', Status.AMBIGUOUS),
    "both forms": (GOOD[:-1] + ', "legs": []}', Status.AMBIGUOUS),
    "a sale": (GOOD[:-1] + ', "action": "SELL"}', Status.AMBIGUOUS),
    "cut off": (GOOD[:-1], Status.CUT_OFF),
    "cut off after a whole leg": (legs(("mETH", 1), ("fBTC", 2))[:50], Status.CUT_OFF),
    "a second one cut off": (GOOD + OTHER[:30], Status.CUT_OFF),
    "still thinking": (f"<think>{GOOD}", Status.CUT_OFF),
    "NaN": (decision(conviction=float("nan")), Status.NOT_FINITE),
    "NaN in quotes": (decision(conviction="NaN"), Status.NOT_FINITE),
    "overflow": (GOOD.replace("1500", "1e999"), Status.NOT_FINITE),
    "five thousand digits": (GOOD.replace("1500", "9" * 5_000), Status.NOT_FINITE),
    "boolean": (decision(size_bps=True), Status.MALFORMED),
    "a short": (decision(size_bps=-500), Status.MALFORMED),
    "a fraction for a size": (decision(size_bps=0.5), Status.MALFORMED),
    "no size": (decision(size_bps=None), Status.MALFORMED),
    "a percentage for conviction": (decision(conviction=80), Status.MALFORMED),
    "no rationale": (decision(rationale=None), Status.MALFORMED),
    "unknown asset": (decision("DOGE"), Status.UNKNOWN_ASSET),
    "one unknown leg": (legs(("mETH", 1), ("DOGE", 1)), Status.UNKNOWN_ASSET),
    "too long": (GOOD + " " * MAX_REPLY_CHARS, Status.OVERSIZED),
    "too deep": ('{"legs":' + "[" * 5_000, Status.OVERSIZED),
}


@pytest.mark.parametrize("case", WRAPPED)
def test_a_decision_is_read_however_it_is_wrapped(case):
    assert read_reply(WRAPPED[case], ASSETS)[:2] == ((Leg("mETH", 1_500),), 0.8)


@pytest.mark.parametrize("case", UNTRUSTED)
def test_what_cannot_be_trusted_is_cash_with_its_cause(case):
    text, status = UNTRUSTED[case]
    proposal = read_reply(text, ASSETS)
    assert (proposal.legs, proposal.status) == ((), status)
    assert proposal.rationale


@pytest.mark.parametrize("text", [legs(), decision("CASH", 0), decision("cash", 10_000), decision("CASH", None)])
def test_cash_on_purpose_is_a_decision(text):
    proposal = read_reply(text, ASSETS)
    assert (proposal.legs, proposal.status) == ((), Status.DECIDED)


@pytest.mark.parametrize("rationale", ["In at $2,950, out by $3,100 **now** ![x](y.png)", 'a,} \\d "稳",]'])
def test_a_rationale_is_kept_letter_for_letter(rationale):
    assert read_reply(decision(rationale=rationale), ASSETS).rationale == rationale


def test_a_rationale_is_one_short_harmless_line():
    rationale = f"\x1b[2J\ud800 {keep_secret('sk-in-a-rationale')}\n" + "long " * 5_000
    read = read_reply(decision(rationale=rationale), ASSETS).rationale
    assert read.startswith("\\x1b[2J\\ud800 [secret] long")
    assert len(read) == MAX_LINE_CHARS


def test_any_keys_can_be_looked_for():
    assert extract_object(f'{GOOD} {{"params": {{"a": 1}}}}', ["params"]) == {"params": {"a": 1}}
    with pytest.raises(ReplyError, match="no JSON object with params"):
        extract_object(GOOD, ["params"])


@pytest.mark.parametrize("piece", ["{", '{"', '{"asset"}', '{"a":"\\', "<think>", "</think>", "{ ", '{"asset",'])
def test_the_longest_repetitive_reply_is_refused(piece):
    assert read_reply(piece * (MAX_REPLY_CHARS // len(piece)), ASSETS).status is not Status.DECIDED


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["legs", "asset", "x"]), inner),
    max_leaves=4,
)
leg = {"asset": st.sampled_from([*ASSETS, "CASH"]), "sizeBps": st.integers(0, 50_000)}
rest = {"conviction": st.floats(0, 1), "rationale": st.text(st.characters(), max_size=20)}
sound = st.fixed_dictionaries(leg | rest) | st.fixed_dictionaries(
    {"legs": st.lists(st.fixed_dictionaries(leg), max_size=7)} | rest
)
spoiled = st.builds(lambda answer, key, value: answer | {key: value}, sound, st.sampled_from([*leg, *rest]), values)
debris = st.sampled_from(["{", "}", '{"', '"', "\\", "[", ",", "<think>", "</think>", "```"]) | st.text(max_size=5)
replies = st.lists((sound | spoiled).map(json.dumps) | debris, min_size=1, max_size=3).map("".join)


@budget(max_examples=500)
@given(replies, st.integers(1, 10_000), st.integers(1, 4))
def test_no_reply_crashes_the_reader_or_passes_the_limits(text, max_leg_bps, max_positions):
    proposal = read_reply(text, ASSETS)
    held = check(proposal, Limits(ASSETS, max_leg_bps, max_positions)).legs
    assert len(held) == len(dict(held)) <= max_positions
    assert all(asset in ASSETS and type(size) is int and 0 < size <= max_leg_bps for asset, size in held)
    assert sum(size for _, size in held) <= 10_000
    assert not held or proposal.status is Status.DECIDED
    assert b"\x1b" not in rationale_payload(proposal.rationale, "model", "", 1)


@given(sound.map(json.dumps), st.data())
def test_a_sound_answer_is_read_whole_and_never_in_part(text, data):
    assert read_reply(text, ASSETS).status is Status.DECIDED
    assert read_reply(text[: data.draw(st.integers(0, len(text) - 1))], ASSETS).status is not Status.DECIDED
