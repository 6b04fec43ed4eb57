"""Runs `mettle backtest` as a user does."""

import json

import pytest

from agent.cli import main


@pytest.fixture
def config(tmp_path):
    def write(text, name="battle.toml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.fixture
def backtest(capsys):
    """The JSON that these flags give."""

    def run(*flags):
        capsys.readouterr()
        code = main(["backtest", "--json", *map(str, flags)])
        out, err = capsys.readouterr()
        assert code == 0, err
        return json.loads(out)

    return run


@pytest.fixture
def refusal(capsys):
    """All that is said on the way to refusing these flags."""

    def run(*flags):
        capsys.readouterr()
        assert main(["backtest", *map(str, flags)]) == 1
        return capsys.readouterr().err

    return run
