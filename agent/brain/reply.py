"""Finds the one JSON object that a model meant, however it was wrapped."""

import json
import math
import re
from collections.abc import Collection, Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, FiniteFloat

from agent.decision import Status

MAX_REPLY_CHARS = 100_000
MAX_DEPTH = 32

_THOUGHT = r"(?:think|thinking|thought|reasoning)>"
_THOUGHT_END = re.compile(f"</{_THOUGHT}", re.IGNORECASE)
_IN_PROSE = re.compile(rf'\{{(?=\s*+")|</?{_THOUGHT}', re.IGNORECASE)
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_IN_OBJECT = re.compile(rf"{_STRING}|[][{{}}]|</{_THOUGHT}", re.IGNORECASE | re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[]}}])", re.DOTALL)
_BACKSLASH = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("true or false is not a number")
    return value


Number = Annotated[FiniteFloat, BeforeValidator(_not_boolean)]
"""A number in a reply."""


class ReplyError(Exception):
    """A reply that cannot be trusted. `status` and the message name the cause."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


def extract_object(text: str, keys: Collection[str]) -> dict[str, Any]:
    """The single JSON object in `text` that has any of `keys`. Every number in it is finite.

    Prose, fences, thinking blocks, and lists or objects around it are ignored, and so are exact repeats. So is
    something unreadable before it, such as the format quoted back; after it, that may be a change of mind.
    """
    if len(text) > MAX_REPLY_CHARS:
        raise ReplyError(Status.OVERSIZED, f"the reply is over {MAX_REPLY_CHARS:,} characters")
    found: list[dict[str, Any]] = []
    unreadable = None
    for source, complete in _spans(text):
        if not any(f'"{key}"' in source for key in keys):
            continue
        if not complete:
            raise ReplyError(Status.CUT_OFF, "the reply ends inside a JSON object")
        try:
            matches = list(_objects_with(keys, _parse(source)))
        except json.JSONDecodeError as error:
            unreadable = error.msg
            continue
        if matches:
            found += matches
            unreadable = None
    if unreadable:
        raise ReplyError(Status.AMBIGUOUS if found else Status.MALFORMED, f"the reply has invalid JSON: {unreadable}")
    if not found:
        raise ReplyError(Status.MALFORMED, f"the reply has no JSON object with {' or '.join(sorted(keys))}")
    if any(other != found[0] for other in found):
        raise ReplyError(Status.AMBIGUOUS, "the reply holds answers that differ")
    return found[0]


def _spans(text: str) -> list[tuple[str, bool]]:
    """Each outermost object outside the model's thinking, and whether it is closed. One pass over the text."""
    spans: list[tuple[str, bool]] = []
    position = 0
    while opening := _IN_PROSE.search(text, position):
        if opening[0] == "{":
            position, complete = _object_end(text, opening.start())
            spans.append((text[opening.start() : position], complete))
        elif opening[0].startswith("</"):
            # Some chat templates open the thinking block themselves, so only its end is in the reply.
            spans.clear()
            position = opening.end()
        elif closing := _THOUGHT_END.search(text, opening.end()):
            position = closing.end()
        else:
            raise ReplyError(Status.CUT_OFF, "the reply ends while the model is still thinking")
    return spans


def _object_end(text: str, start: int) -> tuple[int, bool]:
    depth = 0
    for token in _IN_OBJECT.finditer(text, start):
        first = text[token.start()]
        if first == "<":
            return token.start(), False
        depth += (first in "{[") - (first in "}]")
        if depth > MAX_DEPTH:
            raise ReplyError(Status.OVERSIZED, f"the reply is nested more than {MAX_DEPTH} deep")
        if not depth:
            return token.end(), True
    return len(text), False


def _parse(source: str) -> Any:
    """Mends only the two slips that leave no doubt: a trailing comma, and a backslash that escapes nothing."""
    source = _BACKSLASH.sub(lambda match: match[1] or "\\\\", source)
    return _DECODER.decode(_TRAILING_COMMA.sub(r"\1", source))


def _finite(digits: str) -> float:
    number = float(digits)
    if not math.isfinite(number):
        raise ReplyError(Status.NOT_FINITE, "the reply has a number that is not finite")
    return number


def _integer(digits: str) -> int:
    _finite(digits)
    return int(digits)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs) and any(members[key] != value for key, value in pairs):
        raise ReplyError(Status.AMBIGUOUS, "the reply gives one key two different values")
    return members


# Not strict, because models put real line breaks inside strings.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_unique, parse_float=_finite, parse_int=_integer, parse_constant=_finite, strict=False
)


def _objects_with(keys: Collection[str], value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and any(key in value for key in keys):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _objects_with(keys, member)
