"""Commands to suggest next, in a form that the user can paste."""

import argparse
import shlex
import sys
from pathlib import Path
from shutil import which
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent.battle.plan import Plan


def command(words: str, home: Path | None) -> str:
    """A command as the user can paste it, also when the environment that holds `mettle` is not activated."""
    beside = Path(sys.executable).with_name("mettle")
    program = "mettle" if which("mettle") or not beside.exists() else str(beside).removeprefix(f"{Path.cwd()}/")
    return f"{shlex.quote(program)} {words}" + (f" --home {shlex.quote(str(home))}" if home else "")


def repeated_network(plan: "Plan", args: argparse.Namespace) -> str:
    """The flag that a later command needs again. A URL is neither stored nor shown, as it may hold a key."""
    network = plan.settings.network
    if network.rpc_urls:
        return " --network " + f"{network.label} " * (network.label != "rpc") + "URL"
    return f" --network {network.name}" * bool(args.network and args.config)
