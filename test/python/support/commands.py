"""Runs `mettle` in this process, as a user would from a shell."""

import io
import json
import sysconfig
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from agent.cli import main

METTLE = Path(sysconfig.get_path("scripts")) / "mettle"  # For a test that needs a process of its own.


class Ran(NamedTuple):
    code: int
    out: str
    err: str


def attempt(*words):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = main([str(word) for word in words])
    return Ran(code, out.getvalue(), err.getvalue())


def mettle(*words):
    ran = attempt(*words)
    assert ran.code == 0, ran.err
    return ran


def refusal(*words):
    """The one line of a command that fails."""
    ran = attempt(*words)
    assert ran.code == 1, ran.out
    (line,) = [line for line in ran.err.splitlines() if not line.startswith("warning: ")]
    assert line.startswith("error: ")
    return line


def status(*words):
    return json.loads(mettle("battle", "status", "--json", *words).out)


def exported(what, *words):
    return [json.loads(line) for line in mettle("export", what, *words).out.splitlines()]


def whole_record(*words):
    """All that a battle shows, less what follows the wall clock."""
    board = {key: value for key, value in status(*words).items() if key != "heartbeat_at"}
    return board, *(exported(what, *words) for what in ("decisions", "rounds", "reviews"))


def config(folder, text, name="battle.toml"):
    path = folder / name
    path.write_text(text)
    return path
