"""Bad input gets one clear line and a non-zero exit, and nothing that is stored is lost."""

import socket
import subprocess
import sys

import pytest
from support.commands import config, mettle, refusal, status
from support.prices import write_market

from agent.home import Home


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('rund = "4h"', "rund is not a setting; did you mean round?"),
        ('round = "10s"', "round"),
        (
            '[[agents]]\nname = "A"\nbrain = { provider = "openai", model = "m", api_key_env = "UNSET_KEY" }',
            "UNSET_KEY",
        ),
    ],
)
def test_a_wrong_config_leaves_no_battle(tmp_path, text, message):
    assert message in refusal("run", "--config", config(tmp_path, text))
    assert not Home.find().has_store


def test_price_files_that_are_missing_unreadable_or_too_short(tmp_path):
    assert "nowhere" in refusal("run", "--prices", tmp_path / "nowhere")
    (tmp_path / "BTCUSDT_1h.csv").write_bytes(bytes(range(256)))
    assert "BTCUSDT_1h.csv" in refusal("run", "--prices", tmp_path / "BTCUSDT_1h.csv")
    write_market(tmp_path / "short", 10)
    assert "short" in refusal("run", "--prices", tmp_path / "short")
    assert not Home.find().has_store


def test_a_price_file_nested_too_deeply_does_not_crash_a_process_that_has_the_chain_libraries(tmp_path):
    (tmp_path / "BTCUSDT.json").write_text("[" * 100_000)
    command = [sys.executable, "-m", "agent.run", "--prices", tmp_path / "BTCUSDT.json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)


def test_a_port_in_use(solo):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert str(port) in refusal("run", *solo, "--rounds", 1, "--port", port)
    mettle("run", *solo, "--rounds", 1)


def test_a_home_that_is_a_file(tmp_path):
    (tmp_path / "file").write_text("mine")
    assert "home" in refusal("run", "--home", tmp_path / "file")
    assert (tmp_path / "file").read_text() == "mine"


def test_an_unfinished_battle_with_other_settings_is_refused_until_it_is_ended(tmp_path, solo):
    mettle("battle", "start", *solo)
    write_market(tmp_path / "prices")
    assert "seed differs" in refusal("run", "--seed", 7)
    assert "it is simulated, not replay" in refusal("run", "--prices", tmp_path / "prices")
    other = config(tmp_path, solo[1].read_text().replace("momentum", "breakout"))
    assert "agents[1].strategy differs" in refusal("run", "--config", other)
    assert "unfinished" in refusal("battle", "start")
    assert (status()["battle"], status()["status"]) == (1, "active")

    mettle("battle", "end")
    mettle("run", "--config", other, "--rounds", 1)
    assert status()["battle"] == 2


@pytest.mark.parametrize("words", ["battle status", "battle end", "export rounds", "verify", "sync", "deposit index 5"])
def test_commands_with_no_battle_say_how_to_start_one(words):
    assert "there is no battle yet" in refusal(*words.split())
    assert not Home.find().path.exists()
