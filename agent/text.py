"""Keeps text from users and models as text, and secrets out of it."""

import os
import re

from agent.errors import MettleError

MAX_LINE_CHARS = 600
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_URL_PASSWORD = re.compile(r"(://[^/\s:@]{0,256}:)\S{1,512}@")
_SHORTEST_SECRET = 6
_secrets: set[str] = set()


def printable(text: str) -> str:
    """Spell out characters that a terminal would obey, or that a database cannot hold, as escapes."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def keep_secret(value: str) -> str:
    """Have `redact` hide this value from now on, and return it."""
    if len(value) >= _SHORTEST_SECRET:
        _secrets.add(value)
    return value


def read_secret(variable: str, purpose: str) -> str:
    """The secret in an environment variable. `purpose` completes "it should hold ..."."""
    value = os.environ.get(variable, "").strip()
    if not value:
        raise MettleError(f"the environment variable {variable} is not set; it should hold {purpose}")
    return keep_secret(value)


def redact(text: str) -> str:
    """Hide every known secret and every password in a URL. Applied to all that is logged, printed or stored."""
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return _URL_PASSWORD.sub(r"\1[secret]@", text)


def tidy(text: str, most_chars: int = MAX_LINE_CHARS) -> str:
    """Outside text as one short line that is safe to store, seal and print."""
    line = one_line(redact(text))
    return line if len(line) <= most_chars else line[: most_chars - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
