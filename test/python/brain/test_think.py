import subprocess
import sys
import threading
import tomllib
from decimal import Decimal
from pathlib import Path

import pytest
from support.models import decision, model_server
from support.situations import situation, view
from support.waiting import PATIENCE_SECONDS

from agent.brain.build import build_brain, build_model, check_model
from agent.brain.calls import MemoryCalls
from agent.brain.language import ModelBrain
from agent.brain.metered import MeteredModel
from agent.brain.rules import RuleBrain
from agent.brain.think import think
from agent.brain.wire import Outcome, Usage
from agent.decision import Leg, Proposal, Source, Status
from agent.errors import MettleError
from agent.settings.brain import BrainSettings

ROOT = Path(__file__).parents[3]


class Scripted:
    label = "scripted"

    def __init__(self, decide, source=Source.CUSTOM):
        self.decide, self.source = decide, source


def test_all_models_are_asked_at_once_and_answers_keep_their_order():
    together = threading.Barrier(6, timeout=PATIENCE_SECONDS)

    def answer(asked):
        together.wait()
        return decision(rationale=asked.system.split(",")[0])

    with model_server(answer) as server:
        settings = BrainSettings(**server.brain())
        brains = [ModelBrain(build_model(settings, MemoryCalls())) for _ in range(6)]
        proposals = think([(brain, situation(name=f"A{n}")) for n, brain in enumerate(brains)])
    assert [proposal.rationale for proposal in proposals] == [f"You are A{n}" for n in range(6)]


def test_a_hung_or_crashing_brain_costs_only_its_own_round():
    release = threading.Event()
    jobs = [
        (Scripted(lambda _: release.wait()), situation(timeout_seconds=0.05)),
        (Scripted(lambda _: 1 / 0), situation()),
        (Scripted(lambda _: sys.exit(3)), situation()),
        (Scripted(lambda _: 1 / 0, Source.RULE), situation()),
        (RuleBrain("steady"), situation(home="USDY", timeout_seconds=0)),
    ]
    proposals = think(jobs)
    release.set()
    assert [proposal.status for proposal in proposals] == ["timed_out", *["brain_error"] * 3, "decided"]
    assert proposals[1].rationale == "ZeroDivisionError: division by zero"


def test_rules_need_no_thread():
    brain = Scripted(lambda _: Proposal((), 0, threading.current_thread().name), Source.RULE)
    assert think([(brain, situation())])[0].rationale == threading.current_thread().name


def test_a_late_reply_is_not_used_but_is_charged():
    release, log = threading.Event(), MemoryCalls()

    def send(*_):
        release.wait(PATIENCE_SECONDS)
        return Outcome(Status.DECIDED, "", decision(), Usage(input_tokens=1_000, output_tokens=0), True)

    brain = ModelBrain(MeteredModel(BrainSettings(provider="openai", model="m"), send, log, reuse=False))
    assert think([(brain, situation(name="Late", timeout_seconds=0.05))])[0].status is Status.TIMED_OUT
    (thread,) = (thread for thread in threading.enumerate() if thread.name == "think Late")
    release.set()
    thread.join()
    assert log.charged_usd == Decimal("0.015")


def test_a_hung_brain_does_not_block_exit():
    program = """
import threading, types
from agent.brain.think import think
from support.situations import situation
brain = types.SimpleNamespace(source="custom", decide=lambda _: threading.Event().wait())
print(think([(brain, situation(timeout_seconds=0.01))])[0].status)
"""
    ran = subprocess.run([sys.executable, "-c", program], cwd=ROOT / "test/python", capture_output=True, timeout=60)
    assert ran.stdout == b"timed_out\n", ran.stderr


@pytest.fixture
def own_brain(tmp_path, monkeypatch):
    """Builds a brain from the body of `decide`, in a file in the current directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def build(body, import_path="mine:Mine"):
        header = "import time\nfrom agent.decision import *\nclass Mine:\n  def decide(self, situation):\n    "
        (tmp_path / "mine.py").write_text(header + body)
        return build_brain(BrainSettings(provider="python", import_path=import_path), "momentum", None)

    yield build
    sys.modules.pop("mine", None)


@pytest.mark.parametrize("body", [f"return {decision()}", "return Proposal([('meth', 5000.0)], 0.8, 'up', call=1)"])
def test_a_users_class_may_return_a_dict_or_a_proposal(own_brain, body):
    brain = own_brain(body)
    proposal = brain.decide(situation())
    assert (brain.source, brain.label) == (Source.CUSTOM, "mine:Mine")
    assert (proposal.legs, proposal.status, proposal.call) == ((Leg("mETH", 5_000),), Status.DECIDED, None)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("return None", Status.MALFORMED),
        ("return {'legs': 'mETH'}", Status.MALFORMED),
        ("return Proposal((Leg('mETH', 1),), float('nan'), '')", Status.NOT_FINITE),
        ("return Proposal((Leg('DOGE', 1),), 1, '')", Status.UNKNOWN_ASSET),
        ("return Proposal(3, 1, '')", Status.BRAIN_ERROR),
        ("return Proposal((), 1, 'mine', Status.HELD)", Status.BRAIN_ERROR),
        ("raise SystemExit", Status.BRAIN_ERROR),
        ("situation.market.clear(); raise KeyError('x')", Status.BRAIN_ERROR),
    ],
)
def test_whatever_else_it_does_is_cash_with_the_cause(own_brain, body, status):
    seen = situation()
    proposal = own_brain(body).decide(seen)
    assert (proposal.legs, proposal.status, len(seen.market)) == ((), status, 5)


def test_a_class_that_is_still_busy_is_not_entered_again(own_brain):
    brain = own_brain(f"situation.round.wait(); situation.round.wait(); return {decision()}")
    gate = threading.Barrier(2, timeout=PATIENCE_SECONDS)
    first = threading.Thread(target=brain.decide, args=[situation(round=gate)])
    first.start()
    gate.wait()
    assert brain.decide(situation()).rationale == "still working on an earlier round"
    gate.wait()
    first.join()


@pytest.mark.parametrize(
    ("body", "import_path", "words"),
    [
        ("pass", "nowhere:Mine", "No module named 'nowhere'"),
        ("pass", "mine.Yours", "no attribute 'Yours'"),
        ("oops(", "mine:Mine", "SyntaxError"),
        ("pass", "builtins:dict", "no method decide"),
    ],
)
def test_a_class_that_does_not_load_is_named_at_the_start(own_brain, body, import_path, words):
    with pytest.raises(MettleError, match=words):
        own_brain(body, import_path)
    assert words in check_model(BrainSettings(provider="python", import_path=import_path))


def test_the_example_strategy_trades(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "path", list(sys.path))
    table = tomllib.loads((ROOT / "examples/my-strategy.toml").read_text())["agents"][0]["brain"]
    brain = build_brain(BrainSettings(**table), "momentum", None)
    rising, falling = view(range(100, 124)), view(range(124, 100, -1))
    assert brain.decide(situation(market={"mETH": falling, "fBTC": rising})).legs[0].asset == "fBTC"
    assert brain.decide(situation(market={"mETH": falling}))[::3] == ((), Status.DECIDED)
