"""`mettle dashboard` serves the dashboard on this machine."""

import argparse
import errno
import os
import socket
from importlib.resources import files

from agent.cli.options import add_home, positive
from agent.errors import MettleError
from agent.home import Home

_HIGHEST_PORT = 65_535


def configure(parser: argparse.ArgumentParser) -> None:
    add_home(parser)
    parser.add_argument("--port", type=positive, default=8501, metavar="N", help="on localhost (default: 8501)")


def run(args: argparse.Namespace) -> int:
    _require_free(args.port)

    from streamlit.web.cli import main as streamlit

    from agent.store.reader import open_reader

    home = Home.find(args.home)
    open_reader(home).close()  # a mistyped URL or key is reported here, where it was typed
    os.environ["METTLE_HOME"] = str(home.path)
    streamlit(["run", str(files("dashboard") / "app.py"), f"--server.port={args.port}"], standalone_mode=False)
    return 0


def _require_free(port: int) -> None:
    if port > _HIGHEST_PORT:
        raise MettleError(f"there is no port {port}; the highest is {_HIGHEST_PORT}")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else "may not be used"
        raise MettleError(f"port {port} {cause}; choose another with --port") from None
