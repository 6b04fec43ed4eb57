"""Each command as a user runs it, from a new process, on the demo and on a battle ten times as long."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Figure, seconds

METTLE = str(Path(sys.executable).with_name("mettle"))
DEMO_ROUNDS = 120
COMMANDS = {
    "battle status": 1,
    "battle status --json": 1,
    "export decisions": None,
    "verify": None,
    "sync": None,
    "deposit index 100": None,
    "withdraw index 10": None,
}
"""With the seconds that each may take."""


def mettle(*words: object) -> None:
    subprocess.run([METTLE, *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def timed(what: str, took: float, target: float | None = None) -> Figure:
    return Figure(what, f"{took:.2f} s", f"{target:g} s" if target else "", took <= target if target else None)


def play(home: Path, rounds: int, seed: int) -> tuple[float, float]:
    """Seconds to the first line, and to the end."""
    words = [sys.executable, "-m", "agent.run", "--rounds", rounds, "--seed", seed, "--home", home]
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        first_line = time.perf_counter() - started
        process.stdout.read()
    if process.returncode:
        raise RuntimeError("the battle failed")
    return first_line, time.perf_counter() - started


def measure() -> Iterator[Figure]:
    for words in (["--help"], ["run", "--help"]):
        yield timed(f"`mettle {' '.join(words)}`", seconds(partial(mettle, *words), 5), 0.3)
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small"), Path(folder, "large")
        first_line, whole = play(small, DEMO_ROUNDS, 1)
        yield timed("The demo's first line", first_line, 1)
        yield timed(f"The demo: 7 agents, {DEMO_ROUNDS} rounds", whole, 30)
        yield timed(f"The same for {10 * DEMO_ROUNDS:,} rounds", play(large, 10 * DEMO_ROUNDS, 91)[1])
        for command, target in COMMANDS.items():
            took = [seconds(partial(mettle, *command.split(), "--home", home)) for home in (small, large)]
            figure = timed(f"`mettle {command}`, at each size", max(took), target)
            yield figure._replace(measured=f"{took[0]:.2f} s, {took[1]:.2f} s")
        yield timed("The first line of a run in a home that has battles", play(large, 1, 1)[0], 1)
