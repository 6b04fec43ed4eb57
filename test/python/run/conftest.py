import pytest

ONE_AGENT = '[[agents]]\nname = "Solo"\nstrategy = "momentum"\nhome = "any"\n'


@pytest.fixture
def solo(tmp_path):
    """Flags for a battle of one rule-based agent."""
    path = tmp_path / "solo.toml"
    path.write_text(ONE_AGENT)
    return "--config", path
