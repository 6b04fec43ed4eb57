"""Finds anvil and runs it as a child that cannot outlive this process."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import urllib3

from agent.chain.endpoint import Endpoint, UnavailableError
from agent.errors import MettleError
from agent.text import one_line

VARIABLE = "METTLE_ANVIL"

# The shell becomes anvil, leaving a watcher on the pipe that only we hold open. However we die, the pipe closes, and
# the watcher kills the process group, which holds just the two (and Node, if anvil is npm's wrapper).
_TETHER = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@"'
_TIMEOUT_SECONDS = 300
_LISTENING = re.compile(r"Listening on (127\.0\.0\.1:\d+)")


def find_anvil() -> str | None:
    """None means that the chain is to be kept in memory."""
    choice = os.environ.get(VARIABLE, "").strip()
    if choice.lower() == "none":
        return None
    if choice:
        found = shutil.which(str(Path(choice).expanduser()))
        if found is None:
            raise MettleError(f"{VARIABLE} names {choice}, which is not a program; give anvil's path, or none")
        return found
    beside_python = Path(sys.executable).with_name("anvil")
    places: list[str | Path] = [
        "anvil",
        beside_python,
        *sorted(Path.cwd().glob("node_modules/@foundry-rs/anvil-*/bin/anvil")),
    ]
    return next((found for place in places if (found := shutil.which(str(place)))), None)


@contextmanager
def run_anvil(binary: str, options: Sequence[str], port: int = 0) -> Iterator[str]:
    """Yield the URL of a new anvil on loopback. It has its own session, so Ctrl-C reaches us and not it."""
    if not 0 <= port < 2**16:
        raise MettleError(f"{port} is not a port; ports go up to 65535")
    # Without --no-cors, any web page open on this machine could drive the chain.
    command = [binary, "--host", "127.0.0.1", "--port", str(port), "--no-cors", "--color", "never", *options]
    with subprocess.Popen(
        ["/bin/sh", "-c", _TETHER, "sh", *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ},  # It needs none of our keys.
        start_new_session=True,
        text=True,
        errors="replace",
    ) as process:
        assert process.stdin is not None and process.stdout is not None
        try:
            url = _await_url(process.stdout, port)
            # anvil reports every request, and would stop once the pipe was full.
            drain = threading.Thread(target=deque, args=(process.stdout, 0), daemon=True)
            drain.start()
            try:
                yield url
            finally:
                process.stdin.close()
                drain.join()
        finally:
            process.stdin.close()
            process.wait()


def anvil_endpoint(url: str) -> Endpoint:
    """A bare connection: web3's provider costs more for each request than anvil does."""
    pool = urllib3.connection_from_url(url, timeout=_TIMEOUT_SECONDS, retries=False)

    def post(method: str, params: Sequence[Any]) -> object:
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        try:
            return json.loads(pool.urlopen("POST", "/", body, {"Content-Type": "application/json"}).data)
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            raise UnavailableError("anvil has stopped; nothing is lost, so run the command again") from error

    return Endpoint("the local chain", post)


def _await_url(output: Iterable[str], port: int) -> str:
    complaint = "it gave no reason"
    for line in output:
        if listening := _LISTENING.search(line):
            return f"http://{listening[1]}"
        if "already in use" in line:
            raise MettleError(f"port {port} is in use, so the local chain cannot listen there; choose another")
        if "error" in line.lower():
            complaint = one_line(line)
    raise MettleError(f"anvil did not start ({complaint}); set {VARIABLE} to a newer anvil, or to none")
