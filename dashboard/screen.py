"""Puts a page on Streamlit's screen, and keeps it fresh.

A page is one piece of HTML, which `assets/screen.js` patches into place. Streamlit's own elements would read a
rationale as Markdown, and a redrawn one loses the reader's scroll position and selection.
"""

import os
import time
from pathlib import Path
from urllib.parse import parse_qsl

import streamlit as st

from agent.drawing import PALETTE_CSS
from agent.errors import MettleError
from agent.home import Home
from agent.store.reader import Reader, open_reader
from dashboard import render
from dashboard.address import Address

REFRESH_SECONDS = 2
_ASSETS = Path(__file__).with_name("assets")
_SHEETS = ("theme.css", "parts.css", "pages.css")
_STYLE = PALETTE_CSS + "".join((_ASSETS / name).read_text(encoding="utf-8") for name in _SHEETS)
_SCRIPT = (_ASSETS / "screen.js").read_text(encoding="utf-8")


def set_up() -> None:
    st.set_page_config(page_title="Mettle", page_icon=_ASSETS / "icon.svg", layout="wide")
    st.html(f"<style>{_STYLE}</style>")


def show() -> None:
    address, home = Address.parse(st.query_params), Home.find()
    try:
        html = _page((home.store_url, os.environ.get("SUPABASE_URL")), home, address)
    except MettleError as error:
        last_address, last_html = st.session_state.get("last_page", (None, ""))
        html = render.unreachable(error, address, last_html if last_address == address else "")
    else:
        st.session_state.last_page = address, html
    component = st.components.v2.component("mettle", js=_SCRIPT, isolate_styles=False)
    component(key="screen", data={"html": html, "query": st.query_params.to_dict()}, on_go_change=_go)


def _go() -> None:
    """The viewer followed a link or used a picker."""
    if link := st.session_state.screen.go:
        st.query_params.from_dict(dict(parse_qsl(str(link).removeprefix("?"))))


@st.cache_resource(ttl=0.75 * REFRESH_SECONDS, max_entries=64, show_spinner=False)
def _page(store: tuple[str, str | None], home: Home, address: Address) -> str:
    """All who watch a page share one rendering of it. A failure is not kept."""
    return render.page(_reader(store, home), home, address, time.time())


@st.cache_resource(show_spinner=False, on_release=lambda reader: reader.close())
def _reader(store: tuple[str, str | None], home: Home) -> Reader:
    """`store` is what `open_reader` will find in the environment, and so belongs in the cache's key."""
    return open_reader(home)
