"""Agents think at once; rules and the reply reader are cheap."""

from collections.abc import Iterator

from support.models import FORMATS, Reply, decision, model_server
from support.situations import ASSETS, situation, view, walk

from agent.brain.answer import read_reply
from agent.brain.build import build_brain, build_model
from agent.brain.calls import MemoryCalls
from agent.brain.reply import MAX_REPLY_CHARS
from agent.brain.rules import HOME, RuleBrain
from agent.brain.think import think
from agent.decision import Status
from agent.settings.brain import BrainSettings
from bench.harness import Figure, seconds


def measure() -> Iterator[Figure]:
    for provider in FORMATS:
        one, twenty = _round_seconds(provider, 1), _round_seconds(provider, 20)
        measured = f"{twenty / one:.2f} times one ({twenty:.2f} s against {one:.2f} s)"
        yield Figure(f"Twenty agents on a 2 s model, {provider} SDK", measured, "1.5 times", twenty <= 1.5 * one)
    yield Figure("A rule's decision on its home asset", f"{_rule_microseconds('mETH'):.1f} µs")
    yield Figure("A rule's decision among four assets", f"{_rule_microseconds(None):.1f} µs")
    for size in (MAX_REPLY_CHARS // 10, MAX_REPLY_CHARS):
        slowest = max(_read_seconds(piece * (size // len(piece))) for piece in ('{"', '{"asset"}', decision(), "{ "))
        yield Figure(f"The slowest of four junk replies of {size:,} characters", f"{slowest * 1e3:.1f} ms")


def _round_seconds(provider: str, agents: int) -> float:
    with model_server(Reply(decision(), delay_seconds=2)) as server:
        settings = BrainSettings(**server.brain(provider))
        brains = [build_brain(settings, "momentum", build_model(settings, MemoryCalls())) for _ in range(agents)]

        def play() -> None:
            proposals = think([(brain, situation()) for brain in brains])
            assert all(proposal.status is Status.DECIDED for proposal in proposals), proposals

        return seconds(play)


def _rule_microseconds(home: str | None) -> float:
    markets = [{asset: view(walk(f"{asset}{seed}")) for asset in ASSETS[:4]} for seed in range(200)]
    jobs = [(RuleBrain(strategy), situation(home=home, market=market)) for strategy in HOME for market in markets]
    return seconds(lambda: [brain.decide(seen) for brain, seen in jobs], repeats=9) / len(jobs) * 1e6


def _read_seconds(text: str) -> float:
    return seconds(lambda: read_reply(text, ASSETS))
