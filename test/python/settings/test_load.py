"""Reading `battle.toml`."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import config

from agent.battle.plan import dump_settings
from agent.errors import MettleError
from agent.settings.battle import BattleSettings
from agent.settings.load import MAX_FILE_BYTES, build_settings, load_settings

EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*.toml"))
AGENT = '[[agents]]\nname = "A"\n'


def test_everything_is_optional(tmp_path):
    settings = load_settings(config(tmp_path, ""))
    assert settings == load_settings(None)
    assert (settings.round, len(settings.agents)) == (14_400, 7)


def test_listed_agents_replace_the_roster_and_inherit_by_name(tmp_path):
    text = (
        'preset = "duel"\n[[agents]]\nname = "MAX"\nparams.trade_amount = 3\n' + AGENT + 'strategy = "Mean Reversion"'
    )
    settings = load_settings(config(tmp_path, text))
    rival, own = settings.agents
    assert (settings.round, rival.params.trade_amount, rival.params.interval_ms) == (60, 3, 180_000)
    assert (rival.max_leg_bps, own.max_leg_bps, own.strategy, own.review) == (1_500, 10_000, "mean-reversion", None)


@pytest.mark.parametrize("path", [None, *EXAMPLES], ids=str)
def test_stored_settings_read_back_the_same(path):
    settings = load_settings(path)
    assert build_settings(dump_settings(settings), "store") == settings


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "windows.toml").write_bytes(b"\xef\xbb\xbf" + AGENT.replace("\n", "\r\n").encode())
    assert load_settings(tmp_path / "windows.toml") == load_settings(config(tmp_path, AGENT))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("round = 4", 'round: a duration needs a unit and quotes, like "15m"'),
        ('round = "soon"', "'soon' is not a duration"),
        ('Round = "4h"', "Round is not a setting; did you mean round?"),
        ('preset = "brawl"', "preset must be arena or duel"),
        (AGENT + 'strategy = "vibes"', "agents[1].strategy: Input should be 'momentum'"),
        (AGENT + 'brain = { modle = "m" }', "agents[1].brain.modle is not a setting; did you mean model?"),
        (AGENT + 'round = "1h"', "agents[1].round is not a setting"),
        (AGENT + 'home = "DOGE"', "the home of A must be one of mETH"),
        (AGENT + AGENT.lower(), "two agents are named a"),
        (AGENT + "max_leg_bps = true", "agents[1].max_leg_bps"),
        ('[[agents]]\nname = "Buy and hold"', "the board uses that name"),
        ('[[agents]]\nname = "MAX"\nparams.trade_amount = 9', "outside review.bounds"),
        ('[agents]\nname = "A"', "agents: Input should be a list"),
        ("agents = []", "agents"),
        ("round = ", "not valid TOML"),
        ("x = " + "[" * 5_000, "not valid TOML"),
        ("#" * (MAX_FILE_BYTES + 1), "too large"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(MettleError) as raised:
        load_settings(config(tmp_path, text))
    assert message in str(raised.value)


def test_a_key_pasted_in_place_of_its_variable_is_not_repeated(tmp_path):
    text = AGENT + 'brain = { provider = "openai", model = "m", api_key_env = "sk-very-secret" }'
    with pytest.raises(MettleError, match="api_key_env") as raised:
        load_settings(config(tmp_path, text))
    assert "very-secret" not in str(raised.value)


KEYS = st.sampled_from([*BattleSettings.model_fields, "name", "brain", "review", "params", "bounds", "assets", "x"])
LEAVES = st.one_of(
    st.booleans(), st.integers(), st.floats(), st.sampled_from(["", "4h", "duel", "MAX", "\n"]), st.dates()
)
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3))


@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_no_table_crashes_the_reader(table):
    try:
        assert build_settings(table, "file").round >= 60
    except MettleError as error:
        assert str(error).startswith("file: ")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('arena.listed = ["0x12"]', "arena.listed[1]: an address is 0x and 40 hex digits"),
        ('[[agents]]\nname = "A"\nkey_env = "sk-secret"', "key_env: give the name of an environment variable"),
        ('[[agents]]\nname = "A"\nbrain = { provider = "python", import_path = "a/b.py" }', "like my_file:MyClass"),
    ],
)
def test_a_misspelt_value_gets_its_rule_in_words(tmp_path, text, message):
    (tmp_path / "battle.toml").write_text(text)
    with pytest.raises(MettleError) as refusal:
        load_settings(tmp_path / "battle.toml")
    assert message in str(refusal.value) and "secret" not in str(refusal.value)
