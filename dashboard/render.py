"""From an address to a page of HTML. Templates escape every value, so text from users and models stays text."""

import shlex
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from agent import stats, units
from agent.errors import MettleError
from agent.home import Home
from agent.store.reader import Reader
from agent.text import count, printable, redact
from dashboard import clock, loaders, wording
from dashboard.address import PAGES, Address
from dashboard.arena import Arena
from dashboard.views import agent, battle, index, proof

_VIEWS = {"battle": battle.view, "agent": agent.view, "index": index.view, "proof": proof.view}


def _visible(value: object) -> object:
    """A character that would turn the rest of a line backwards, or that a browser would drop, is spelt out."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _tabs(arena: Arena | None, address: Address) -> list[Address]:
    """Each tab names all that it shows, so that it holds still once opened. The agent in view stays in view."""
    player = arena and arena.agent_or_leader(address.agent)
    if not arena or not player:
        return [Address(page, arena.id if arena else None) for page in PAGES]
    last_scored = min(player.row["last_sealed_round"], arena.settled_round) if arena.has_results else 0
    return [
        Address("battle", arena.id),
        Address("agent", arena.id, player.name),
        Address("index", arena.id),
        Address("proof", arena.id, player.name, last_scored or None),
    ]


_templates = Environment(
    loader=PackageLoader("dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(stats=stats, units=units, wording=wording, count=count, Address=Address, tabs=_tabs)
_templates.filters["n"] = "{:,}".format


def page(reader: Reader, home: Home, address: Address, now: float) -> str:
    """Raises `StoreError` if the store is out of reach."""
    battles = loaders.battles(reader)
    newest = next((each for each in battles if each["status"] != "ended"), next(iter(battles), None))
    arena = newest and loaders.arena(reader, newest["id"] if address.battle is None else address.battle)
    home_flag = "" if home.path == Path(".mettle") else f" --home {shlex.quote(str(home.path))}"
    frame = {"address": address, "battles": battles, "newest": newest, "arena": arena, "home_flag": home_flag}
    if not arena:
        return _render("waiting", **frame)
    here = address._replace(battle=arena.id)
    content = _VIEWS[address.page](loaders.Records(reader, arena, now), arena, here)
    return _render(
        address.page,
        **frame,
        **content,
        here=here,
        countdown=clock.countdown(arena, now),
        warning=clock.warning(arena, now),
        overdue=clock.overdue(arena, now),
    )


def unreachable(error: MettleError, address: Address, last_page: str) -> str:
    """`last_page` is what `page` last gave for this address, if anything. It stays up under a warning."""
    cause = redact(str(error))
    if last_page:
        return _render("stale", cause=cause) + last_page
    return _render("unreachable", cause=cause, address=address, battles=[], arena=None)


def _render(template: str, **values: Any) -> str:
    return _templates.get_template(f"{template}.html").render(values)
