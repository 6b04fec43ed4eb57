"""One line of commentary a round, from the public facts alone."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from agent.brain.base import Model, Prompt
from agent.decision import Source, Status
from agent.text import one_line, redact

log = logging.getLogger(__name__)

NAME = "announcer"
MAX_LINE_CHARS = 240
NOTABLE_STREAK = 3
_VISIBLE_BPS = 0.05
"""Less than this would be shown as 0.0."""
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


class AgentFacts(NamedTuple):
    name: str
    before_bps: float
    """Its return over the battle, before this round."""
    after_bps: float
    return_bps: float
    """This round's."""
    streak: int = 0
    """Winning rounds in a row up to this one, or losing ones if negative."""
    railed: bool = False
    """The daily-loss rail forced it into cash in this round."""
    rolled_back: bool = False


class RoundFacts(NamedTuple):
    round: int
    agents: Sequence[AgentFacts]
    skipped: bool = False
    """The boundary that ended the round had no price."""


class Comment(NamedTuple):
    text: str
    source: Source


class Announcer:
    """With a model, `comment` waits for it, for `timeout_seconds` at most."""

    def __init__(self, model: Model | None, timeout_seconds: float = 10) -> None:
        self._model, self._timeout_seconds = model, timeout_seconds

    def comment(self, facts: RoundFacts, now: int) -> Comment:
        line = rule_line(facts)
        if self._model is None:
            return Comment(line, Source.RULE)
        prompt = _prompt(facts, line)
        call = self._model.ask(prompt, now=now, timeout_seconds=self._timeout_seconds)
        text = one_line(redact(call.reply)).strip('"')
        fault = _fault(text, facts, prompt) if call.status is Status.DECIDED else f"{call.status}: {call.error}"
        if fault:
            log.warning("%s: the model's line for round %d was not used: %s", NAME, facts.round, fault)
            return Comment(line, Source.RULE)
        return Comment(text, Source.MODEL)


def rule_line(facts: RoundFacts) -> str:
    """The round's biggest story, in one of several wordings."""
    wordings = next(_stories(facts))
    return wordings[facts.round % len(wordings)]


def _stories(facts: RoundFacts) -> Iterator[tuple[str, ...]]:
    """What can truly be said of the round, the most newsworthy first."""
    if facts.skipped:
        yield (
            "No price at the bell: the boundary is skipped, and positions carry to the next mark.",
            "The price feed missed its cue. This boundary is skipped, and no loss is erased.",
        )
    if not facts.agents:
        yield ("The arena is empty.",)
    board = sorted(facts.agents, key=lambda agent: -agent.after_bps)
    yield from _upsets(board)
    yield from _lead_change(board)
    if max(abs(agent.return_bps) for agent in board) < _VISIBLE_BPS:
        yield from _lull(board)
    # Taking turns keeps one long streak from filling the commentary.
    ordinary = [*_streak(board), *_movers(board), *_overtaking(board), *_race(board)]
    yield ordinary[facts.round // 2 % len(ordinary)]


def _upsets(board: list[AgentFacts]) -> Iterator[tuple[str, ...]]:
    for agent in board:
        if agent.rolled_back:
            yield (
                f"Rollback! {agent.name}'s rewrite lost to its own shadow, and the old version is back.",
                f"{agent.name} tried to improve itself and failed the trial. Back to the previous version.",
                f"The safety net catches {agent.name}: its latest rewrite is rolled back.",
            )
    for agent in board:
        # The rail holds all day. It is news in the round that pays to leave the position.
        if agent.railed and agent.return_bps:
            yield (
                f"{agent.name} hits the daily-loss rail and is marched into cash.",
                f"The rail steps in: {agent.name} has lost too much today and sits in cash.",
            )


def _lead_change(board: list[AgentFacts]) -> Iterator[tuple[str, ...]]:
    new, old = board[0], max(board, key=lambda agent: agent.before_bps)
    if new.before_bps < old.before_bps and new.after_bps - board[1].after_bps >= _VISIBLE_BPS:
        yield (
            f"New leader! {new.name} passes {old.name} and stands at {_signed(new.after_bps)}.",
            f"{new.name} takes the lead from {old.name}, by {_size(new.after_bps - old.after_bps)}.",
            f"The top spot changes hands: {old.name} is out, {new.name} is in at {_signed(new.after_bps)}.",
        )


def _lull(board: list[AgentFacts]) -> Iterator[tuple[str, ...]]:
    standing = f"Top of the board: {board[0].name}, at {_signed(board[0].after_bps)}."
    if len(board) > 1 and board[0].after_bps - board[1].after_bps < _VISIBLE_BPS:
        standing = f"{board[0].name} and {board[1].name} are level."
    openers = ("A quiet round.", "Nobody blinks.", "Hardly a ripple.", "The scoreboard takes a breather.", "All calm.")
    yield tuple(f"{opener} {standing}" for opener in openers)


def _streak(board: list[AgentFacts]) -> Iterator[tuple[str, ...]]:
    agent = max(board, key=lambda agent: abs(agent.streak))
    name, length = agent.name, abs(agent.streak)
    if agent.streak >= NOTABLE_STREAK:
        yield (
            f"{name} makes it {length} winning rounds in a row.",
            f"{length} straight wins for {name}, now at {_signed(agent.after_bps)}.",
            f"Can anyone cool {name} down? That is {length} wins running.",
        )
    elif agent.streak <= -NOTABLE_STREAK:
        yield (
            f"{name} has now lost {length} rounds in a row.",
            f"{length} straight losses leave {name} at {_signed(agent.after_bps)}.",
            f"The slide goes on for {name}: {length} losing rounds running.",
        )


def _movers(board: list[AgentFacts]) -> Iterator[tuple[str, ...]]:
    agent = max(board, key=lambda agent: abs(agent.return_bps))
    name, size = agent.name, _size(agent.return_bps)
    if agent.return_bps > 0:
        yield (
            f"{name} takes the round with a gain of {size}.",
            f"Nobody beats {name} this round: up {size}.",
            f"{name} banks {size} and moves to {_signed(agent.after_bps)}.",
        )
    else:
        yield (
            f"Ouch: {name} drops {size} in one round.",
            f"{name} takes the round's hardest knock, down {size}.",
            f"The market sends {name} a bill for {size}.",
        )


def _overtaking(board: list[AgentFacts]) -> Iterator[tuple[str, ...]]:
    for place, (above, below) in enumerate(pairwise(board), 1):
        if above.before_bps < below.before_bps and above.after_bps > below.after_bps:
            yield (
                f"{above.name} slips past {below.name} and is number {place}.",
                f"A shuffle in the pack: {above.name} overtakes {below.name}.",
                f"{below.name} looks up and finds {above.name} in front.",
            )
            return


def _race(board: list[AgentFacts]) -> Iterator[tuple[str, ...]]:
    if len(board) < 2 or board[0].after_bps - board[1].after_bps < _VISIBLE_BPS:
        return
    first, second = board[:2]
    gap = first.after_bps - second.after_bps
    if gap < first.before_bps - second.before_bps:
        yield (
            f"{second.name} closes in: {first.name}'s lead is down to {_size(gap)}.",
            f"The gap at the top shrinks to {_size(gap)}. {first.name} can hear {second.name} coming.",
            f"{first.name} still leads, but {second.name} is now {_size(gap)} away.",
        )
    else:
        yield (
            f"{first.name} leads {second.name} by {_size(gap)}.",
            f"{second.name} has {_size(gap)} to make up on {first.name}.",
            f"{first.name} gives no ground, {_size(gap)} clear of {second.name}.",
        )


def _signed(bps: float) -> str:
    return f"{bps:+,.1f} bps"


def _size(bps: float) -> str:
    return f"{abs(bps):,.1f} bps"


def _prompt(facts: RoundFacts, headline: str) -> Prompt:
    board = sorted(facts.agents, key=lambda agent: -agent.after_bps)
    lines = [
        f"Round {facts.round}. The standings:",
        *(
            f"{place}. {agent.name}: {_signed(agent.after_bps)} in all, {_signed(agent.return_bps)} this round"
            for place, agent in enumerate(board, 1)
        ),
        f"The news: {headline}",
        "Tell the news in one short, lively sentence. Use only these names and numbers.",
    ]
    return Prompt("You are the live commentator of a contest between trading agents.", "\n".join(lines))


def _fault(text: str, facts: RoundFacts, prompt: Prompt) -> str:
    """Why a model's line cannot go out, or nothing."""
    if not 0 < len(text) <= MAX_LINE_CHARS:
        return "it is empty or too long"
    if not facts.skipped and not any(agent.name in text for agent in facts.agents):
        return "it names no agent"
    if invented := set(_NUMBER.findall(text)) - set(_NUMBER.findall(prompt.user)):
        return f"{min(invented)} is not among the facts"
    return ""
