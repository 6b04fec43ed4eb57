"""A real, very small language model on real prices. `script/test-model` starts its server."""

import json
import os
import subprocess
import sys
from collections import Counter

import pytest
from support.commands import METTLE
from support.duel import Player, rival

from agent.brain.build import build_model
from agent.brain.calls import MemoryCalls
from agent.decision import Source
from agent.market.replay import replay_market
from agent.review.records import ReviewStatus
from agent.settings.brain import BrainSettings
from agent.settings.market import MarketSettings
from agent.units import HOUR

pytestmark = pytest.mark.model

ROUNDS = 20


@pytest.fixture
def brain():
    if "LOCAL_MODEL_URL" not in os.environ:
        pytest.fail("no local model is running; use `make test-model`")
    url, name = os.environ["LOCAL_MODEL_URL"], os.environ["LOCAL_MODEL_NAME"]
    return {"provider": "openai", "base_url": url, "model": name, "max_tokens": 300}


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_model_decides_at_least_four_rounds_in_five(brain, shared, tmp_path):
    config, home = tmp_path / "battle.toml", ("--home", tmp_path / "battle")
    table = "\n".join(f"{key} = {json.dumps(value)}" for key, value in brain.items())
    config.write_text(f'[[agents]]\nname = "Local Model"\nstrategy = "momentum"\n[agents.brain]\n{table}\n')
    play = ("--config", config, "--prices", shared / "data/hourly", "--rounds", str(ROUNDS))
    subprocess.run([sys.executable, "-m", "agent.run", *play, *home], check=True)

    board = json.loads(output(METTLE, "battle", "status", "--json", *home))["agents"]
    (agent,) = (agent for agent in board if agent["name"] == "Local Model")
    decisions = map(json.loads, output(METTLE, "export", "decisions", *home).splitlines())
    decisions = [decision for decision in decisions if decision["agent"] == "Local Model"]
    print(f"\nThe model decided {agent['model_rounds']} of {agent['rounds']} rounds.")
    print("Statuses:", dict(Counter(decision["status"] for decision in decisions)))
    print("Positions:", dict(Counter(json.dumps(decision["legs"]) for decision in decisions)))
    print("Different rationales:", len({decision["rationale"] for decision in decisions}))
    assert agent["rounds"] == ROUNDS
    assert agent["model_rounds"] >= 0.8 * ROUNDS


def test_the_model_reviews_its_own_trading(brain, shared):
    log = MemoryCalls()
    market = replay_market([shared / "data/hourly"], MarketSettings(), 4 * HOUR)
    settings = rival("MAX", review={"every": "5d", "timeout": "10m"})
    player = Player(settings, market, build_model(BrainSettings(**brain), log))
    while not player.archive.reviews:
        player.play(player.decided + 1)

    (review,) = player.archive.reviews
    print(f"\n{log.calls[-1].prompt}\n\nThe reply: {log.calls[-1].reply}\n\n{review}")
    assert review.source is Source.MODEL
    assert review.status in (ReviewStatus.CHANGED, ReviewStatus.UNCHANGED)
