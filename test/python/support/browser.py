"""The dashboard's real server on loopback, and a real Chromium to look at it."""

import os
import shutil
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
from playwright.sync_api import sync_playwright

from support.commands import METTLE
from support.postgres import free_port, missing, running
from support.waiting import PATIENCE_SECONDS

CHECKOUT = Path(__file__).resolve().parents[3]


@contextmanager
def dashboard(home, command=(METTLE, "dashboard", "--port"), **environment):
    """Yield the URL of a dashboard on a home. It runs outside the checkout; the port is added to `command`."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    environment = {**os.environ, "METTLE_HOME": str(home), **environment}
    with (
        tempfile.TemporaryDirectory(prefix="mettle-dashboard-") as folder,
        running([*command, str(port)], Path(folder), lambda: _answers(url), stop=signal.SIGTERM, env=environment),
    ):
        yield url


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        missing("Chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@contextmanager
def visit(browser, url, width=1440, height=900, theme="dark"):
    """Yield a tab that shows `url`. Leaving fails if it logged an error or asked anything of another host."""
    origin, faults = str(httpx.URL(url).join("/")), []

    def stay_home(route):
        faults.append(f"asked for {route.request.url}")
        route.abort()

    with browser.new_context(viewport={"width": width, "height": height}, color_scheme=theme) as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1_000)
        context.route(lambda asked: not asked.startswith(origin), stay_home)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(url)
        page.locator(".mettle main").wait_for()
        yield page
    assert not faults


def _answers(url):
    try:
        return httpx.get(f"{url}/_stcore/health").is_success
    except httpx.TransportError:
        return False
