"""Asks a model for a review. Whatever goes wrong becomes a hold that names the cause."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from agent.brain.base import Model
from agent.brain.reply import ReplyError
from agent.decision import Status
from agent.review.prompt import review_prompt
from agent.review.records import Advice, Dossier
from agent.review.reply import read_advice
from agent.text import tidy

log = logging.getLogger(__name__)

RETRY_SECONDS = 30
MAX_CAUSE_CHARS = 300
MAX_RAW_CHARS = 2_000
"""Of a bad reply, kept with its review. The record of the model's call has all of it."""


class Hold(NamedTuple):
    """A review that came to nothing."""

    cause: str
    evidence: tuple[str, ...] = ()


def hold(agent: str, level: int, what: str, error: Exception | str, reply: str = "") -> Hold:
    detail = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
    cause = tidy(f"{what}: {detail}", MAX_CAUSE_CHARS)
    log.log(level, "%s: review held, %s", agent, cause, exc_info=level >= logging.CRITICAL)
    return Hold(cause, (f"raw reply: {tidy(reply, MAX_RAW_CHARS)}",) if reply else ())


def consult(
    model: Model, dossier: Dossier, now: int, timeout_seconds: float, wait: Callable[[float], bool]
) -> Advice | Hold:
    """`wait(seconds)` passes the time before the retry, and returns True if the review is no longer wanted."""
    name = dossier.profile.name
    try:
        prompt = review_prompt(dossier)
    except Exception as error:
        return hold(name, logging.ERROR, "the prompt failed", error)

    call = model.ask(prompt, now=now, timeout_seconds=timeout_seconds)
    if call.status is Status.TIMED_OUT:
        log.warning("%s: the review timed out, trying again in %g s: %s", name, RETRY_SECONDS, call.error)
        if not wait(RETRY_SECONDS):
            call = model.ask(prompt, now=now + RETRY_SECONDS, timeout_seconds=timeout_seconds)
    if call.status is not Status.DECIDED:
        return hold(name, logging.ERROR, f"the model gave no answer ({call.status})", call.error, call.reply)

    try:
        advice = read_advice(call.reply, dossier)
    except ReplyError as error:
        return hold(name, logging.ERROR, f"the reply was unusable ({error.status})", str(error), call.reply)
    for warning in advice.warnings:
        log.warning("%s: review adjusted: %s", name, warning)
    return advice
