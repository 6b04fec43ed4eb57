"""How a page's time grows with its battle, and what viewers cost the runner."""

import asyncio
import itertools
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from support import browser, history
from support.commands import METTLE
from websockets.asyncio.client import connect

from agent.home import Home
from agent.store.reader import SqlReader
from bench.harness import Figure, seconds
from dashboard import render
from dashboard.address import PAGES, Address
from dashboard.screen import REFRESH_SECONDS

AGENTS = history.names(20)
SHORT, LONG = 1_000, 10_000
MOST_GROWTH = 1.5
VIEWS = [*[Address()] * 4, Address("index"), Address("proof"), *(Address("agent", agent=name) for name in AGENTS[:4])]
RUNNER_ROUNDS = 60


class Run(NamedTuple):
    seconds: float
    viewing_seconds: float
    """The processor time that the server and its viewers used meanwhile."""


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="mettle-bench-") as folder:
        yield from _pages(Path(folder))
        yield _viewers(Path(folder))


def _pages(folder: Path) -> Iterator[Figure]:
    urls = [history.write(f"sqlite:///{folder}/{rounds}.db", rounds, AGENTS) for rounds in (SHORT, LONG)]
    hours = itertools.count(step=3_600)
    with closing(SqlReader(urls[0])) as short, closing(SqlReader(urls[1])) as long:
        for page in PAGES:

            def render_seconds(reader: SqlReader, page: str = page) -> float:
                # Each rendering is an hour after the last, so it reads every row afresh, as after a new round.
                return seconds(lambda: render.page(reader, Home(folder), Address(page, agent="ZERO"), next(hours)), 15)

            short_seconds, long_seconds = render_seconds(short), render_seconds(long)
            growth = long_seconds / short_seconds
            yield Figure(
                f"The {page} page, warm, with {len(AGENTS)} agents at {SHORT:,} and {LONG:,} rounds",
                f"{short_seconds * 1e3:.0f} ms and {long_seconds * 1e3:.0f} ms: {growth:.2f} times",
                f"at most {MOST_GROWTH} times, and under 1 s",
                growth <= MOST_GROWTH and long_seconds < 1,
            )


def _viewers(folder: Path) -> Figure:
    config = folder / "battle.toml"
    config.write_text("".join(f'[[agents]]\nname = "{name}"\n' for name in AGENTS))
    alone: list[Run] = []
    watched: list[Run] = []
    for attempt in range(3):
        for runs, views in ((alone, []), (watched, VIEWS)):
            home = folder / f"home-{attempt}-{len(views)}"
            with browser.dashboard(home) as url:
                runs.append(asyncio.run(_play(home, config, url, views)))
    usual_seconds = statistics.median(run.seconds for run in alone)
    slowdown = statistics.median(run.seconds for run in watched) / usual_seconds - 1
    share = statistics.median(run.viewing_seconds / run.seconds for run in watched)
    return Figure(
        f"{len(VIEWS)} viewers of {len(set(VIEWS))} pages, while {len(AGENTS)} agents play {RUNNER_ROUNDS} rounds",
        f"the runner's {usual_seconds:.1f} s change by {slowdown:+.1%}; viewing takes {share:.1%} of a core",
        "slower by no more than that share",
        slowdown <= share,
    )


async def _play(home: Path, config: Path, url: str, views: list[Address]) -> Run:
    (server,) = (child for child in psutil.Process().children() if "dashboard" in child.cmdline())

    def processor_seconds() -> float:
        return sum(server.cpu_times()[:2]) + time.process_time()

    async with asyncio.TaskGroup() as group:
        viewers = []
        for view in views:
            arrived = asyncio.Event()
            viewers.append(group.create_task(_watch(url, view, arrived)))
            await arrived.wait()
            await asyncio.sleep(REFRESH_SECONDS / len(views))  # out of step, as real viewers are
        command = [METTLE, "run", "--home", home, "--config", config, "--rounds", str(RUNNER_ROUNDS)]
        start, used_seconds = time.perf_counter(), processor_seconds()
        await asyncio.to_thread(subprocess.run, command, stdout=subprocess.DEVNULL, check=True)
        run = Run(time.perf_counter() - start, processor_seconds() - used_seconds)
        for viewer in viewers:
            viewer.cancel()
    return run


async def _watch(url: str, view: Address, arrived: asyncio.Event) -> None:
    """Ask the server what a browser asks of it. The drawing is left out: it happens on the viewer's machine."""
    request = BackMsg()
    request.rerun_script.query_string = view.link().removeprefix("?")
    async with connect(f"{url.replace('http', 'ws')}/_stcore/stream", max_size=None, proxy=None) as socket:
        while True:
            await socket.send(request.SerializeToString())
            shown = False
            while (reply := ForwardMsg.FromString(await socket.recv(decode=False))).WhichOneof(
                "type"
            ) != "script_finished":
                shown |= reply.delta.new_element.HasField("bidi_component")
                if reply.HasField("auto_rerun"):
                    request.rerun_script.fragment_id = reply.auto_rerun.fragment_id
            if not shown:
                raise RuntimeError(f"the dashboard sent no page for {view}")
            arrived.set()
            await asyncio.sleep(REFRESH_SECONDS)
