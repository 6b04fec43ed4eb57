"""Promise 8: a crash, a retry or a second runner never repeats, loses or alters a round."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
import zlib
from pathlib import Path

import pytest
from support.commands import attempt, config, mettle, refusal, status, whole_record
from support.models import decision, model_server
from support.postgres import fresh_url
from support.waiting import PATIENCE_SECONDS

RUN = [sys.executable, "-m", "agent.run"]
RUN_WITH_NO_TIMED_WRITES = """
import sys
from agent.cli import main
from agent.run import loop
from agent.store import leases
loop.HEARTBEAT_SECONDS = leases.LEASE_SECONDS = 3_600
sys.exit(main(["run", *sys.argv[1:]]))
"""


def think(asked):
    """The same prompt always gets the same reply."""
    draw = zlib.crc32(asked.user.encode())
    return "no idea" if draw % 7 == 0 else decision(("mETH", "fBTC", "MNT")[draw % 3], 3_000 + draw % 5_000)


def roster(server):
    brain = server.brain_toml(input_usd_per_million=3, output_usd_per_million=15)
    return f"""
        arena.min_epochs = 3
        [[agents]]
        name = "Breakout Hunter"
        [[agents]]
        name = "Momentum Alpha"
        [[agents]]
        name = "MAX"
        review.trial_rounds = 5
        [[agents]]
        name = "Thinker"
        brain = {brain}
    """


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
@pytest.mark.parametrize(
    ("rounds", "spacing", "kills"), [(14, 150, 6), pytest.param(30, 35, 200, marks=pytest.mark.slow)]
)
def test_a_killed_battle_ends_as_an_undisturbed_one(tmp_path, monkeypatch, database, rounds, spacing, kills):
    with model_server(think) as server:
        words = ["run", "--config", config(tmp_path, roster(server)), "--rounds", rounds, "--quiet"]
        mettle(*words, "--home", tmp_path / "calm")
        calm = whole_record("--home", tmp_path / "calm")
        if database == "postgres":
            monkeypatch.setenv("METTLE_DATABASE_URL", fresh_url())
        killer = [sys.executable, "-m", "support.kills", len(database), spacing, kills, *words]
        done = subprocess.run(list(map(str, killer)), cwd=Path(__file__).parents[1], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    assert int(done.stdout) == kills
    assert whole_record() == calm
    assert any(row["index_weights"] for row in calm[2]), "the index never moved, so its steps were not killed"
    mettle("verify")


@pytest.fixture
def looping(tmp_path):
    """A runner of the duel in another process, once it has settled two rounds."""
    with (tmp_path / "output").open("w") as output:
        words = ["--loop", "--preset", "duel", "--pace", "0.05"]
        process = subprocess.Popen([*RUN, *words], stdout=output, stderr=output, start_new_session=True)
    try:
        while (ran := attempt("battle", "status", "--json")).code or json.loads(ran.out)["round"] < 2:
            assert process.poll() is None, (tmp_path / "output").read_text()
            time.sleep(0.1)
        yield process
    finally:
        process.kill()
        process.wait()


def test_a_second_runner_is_refused_and_ctrl_c_stops_the_first_cleanly(tmp_path, looping):
    assert f"another runner (process {looping.pid}" in refusal("run", "--loop", "--preset", "duel")
    os.killpg(looping.pid, signal.SIGINT)
    assert looping.wait(PATIENCE_SECONDS) == 0
    output = (tmp_path / "output").read_text()
    assert "Stopped. The same command resumes" in output
    assert "Traceback" not in output

    settled = status()["round"]
    assert "resumed after" in mettle("run", "--preset", "duel", "--rounds", settled + 3).out
    assert (status()["battle"], status()["status"], status()["round"]) == (1, "ended", settled + 3)


def test_beside_a_running_loop_one_can_deposit_verify_and_end_the_battle(looping):
    assert "Deposited $500.00 in the index" in mettle("deposit", "index", 500).out
    assert "from the index" in mettle("withdraw", "index").out
    assert "Verified" in mettle("verify").out
    assert "final results" in mettle("battle", "end").out
    assert looping.wait(PATIENCE_SECONDS) == 0
    assert [agent["rounds"] for agent in status()["agents"]] == [status()["round"]] * 2
    mettle("verify")


def test_a_full_disk_stops_the_run_cleanly_and_the_same_command_finishes_it(tmp_path):
    words = ["--preset", "duel", "--rounds", "20", "--quiet"]

    def fill_at_three_megabytes():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000))

    command = [sys.executable, "-c", RUN_WITH_NO_TIMED_WRITES, *words]
    full = subprocess.run(command, preexec_fn=fill_at_three_megabytes, capture_output=True, text=True)
    assert full.returncode == 1
    assert full.stderr.startswith("error: cannot write the store")
    assert len(full.stderr.splitlines()) == 1
    assert 0 < status()["round"] < 20

    mettle("run", *words)
    mettle("run", *words, "--home", tmp_path / "calm")
    assert whole_record() == whole_record("--home", tmp_path / "calm")
