"""The real server, in real Chromium."""

import re
import signal
import socket
import tomllib
from urllib.parse import parse_qsl, urlsplit

import psutil
import pytest
from playwright.sync_api import expect
from support import browser, history
from support.commands import METTLE
from support.pages import APP
from support.postgres import free_port, running
from support.waiting import PATIENCE_SECONDS

from agent.cli import main
from agent.home import Home
from dashboard.address import PAGES

expect.set_options(timeout=PATIENCE_SECONDS * 1_000)
ODD_NAME = "In at $2,950, out by $3,100 **now** ![x](y.png) <img src=y> &#x"


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """The URL of a dashboard, started by Streamlit's own command, and the store of its live battle."""
    home = tmp_path_factory.mktemp("live")
    store = f"sqlite:///{Home(home).database_file}"
    history.write(store, 80, ["ZERO", "MAX", ODD_NAME], mode="live", heartbeat_at=2**40)
    with browser.dashboard(home, (METTLE.with_name("streamlit"), "run", APP, "--server.port")) as url:
        yield url, store


def query(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def listening_hosts(url):
    sockets = [each for child in psutil.Process().children() for each in child.net_connections()]
    return {each.laddr.ip for each in sockets if each.status == "LISTEN" and each.laddr.port == urlsplit(url).port}


def test_an_open_page_picks_up_a_real_battle_and_sees_its_rounds_advance(chromium, tmp_path):
    home = Home.find().path
    command = (METTLE, "dashboard", "--home", home, "--port")
    with browser.dashboard(tmp_path / "elsewhere", command) as url, browser.visit(chromium, url) as page:
        assert listening_hosts(url) == {"127.0.0.1"}
        heading = page.locator("h1")
        expect(heading).to_have_text("Waiting for a battle")
        with running([METTLE, "run", "--loop"], tmp_path, lambda: True, stop=signal.SIGINT):
            expect(heading).to_have_text(re.compile(r"ROUND \d+ COMPLETE"))
            element, first = heading.element_handle(), int(heading.inner_text().split()[1])
            expect(heading).not_to_have_text(f"ROUND {first} COMPLETE")
            assert int(element.inner_text().split()[1]) > first
            assert element.evaluate("element => element.isConnected"), "the page was redrawn, not patched"

            page.get_by_role("link", name="Proof", exact=True).click()
            expect(page.locator(".check.passed")).to_have_count(2)


def test_the_countdown_ticks_every_second(chromium, live):
    with browser.visit(chromium, live[0]) as page:
        expect(page.get_by_role("timer")).to_have_text(re.compile(r"ROUND 82 STARTS IN \d:\d\d:\d\d"))
        clock = page.locator("[data-until]")
        expect(clock).not_to_have_text(clock.inner_text())
        until = int(clock.get_attribute("data-until"))
        for left, text in ((13_642, "3:47:22"), (13_641, "3:47:21"), (-5, "0:00:00")):
            page.clock.set_fixed_time(until - left)
            expect(clock).to_have_text(text)


def test_links_pickers_and_the_back_button_keep_the_view_in_the_url(chromium, live):
    with browser.visit(chromium, live[0]) as page:
        page.get_by_label("Right corner").select_option(label=ODD_NAME)
        expect(page.locator(".corner .name")).to_have_text(["ZERO", ODD_NAME])
        assert query(page) == {"page": "battle", "battle": "1", "left": "ZERO", "right": ODD_NAME}

        page.locator(".right .name").click()
        expect(page.locator("h1")).to_have_text(ODD_NAME, use_inner_text=True)
        expect(page.locator("h1")).to_be_in_viewport()
        page.get_by_label("Go to round").fill("7")
        page.keyboard.press("Enter")
        expect(page.locator(".log li")).to_have_count(7)
        page.locator(".log a[href*='page=proof']:is([href$='round=7'], [href*='round=7&'])").click()
        expect(page.locator("h1")).to_have_text("Round 7")
        assert query(page) == {"page": "proof", "battle": "1", "agent": ODD_NAME, "round": "7"}

        page.go_back()
        expect(page.locator(".log li")).to_have_count(7)
        assert not page.locator(".mettle img").count()


def test_a_refresh_leaves_the_readers_place_and_pointer_alone(chromium, live):
    url, store = live
    with browser.visit(chromium, url) as page:
        talk, plot = page.locator(".talk"), page.locator(".plot")
        talk.evaluate("talk => talk.scrollTop = -300")
        plot.hover(position={"x": 1, "y": 50})
        history.change(store, "messages", {"kind": "commentary"}, text="News!")
        expect(page.locator(".announcer")).to_contain_text("News!")
        assert talk.evaluate("talk => talk.scrollTop") == -300
        expect(plot.locator(".tag b")).to_have_text(["0.00%"] * 6)


def test_nothing_spills_sideways_on_a_phone_and_colours_follow_the_theme(chromium, live):
    spilling = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.className)"
    with browser.visit(chromium, live[0], width=390, theme="light") as page:
        for name in PAGES:
            page.get_by_role("link", name=name.capitalize(), exact=True).click()
            expect(page.locator(f"#{name}-1")).to_be_visible()
            assert page.locator(".mettle, .panel, .scroll, .tile").evaluate_all(spilling) == []
        expect(page.locator(".claim")).to_have_css("background-color", "rgb(255, 255, 255)")
        page.get_by_test_id("stMainMenu").get_by_role("button").click()
        page.get_by_role("menuitemradio", name="Dark").click()
        expect(page.locator(".claim")).to_have_css("background-color", "rgb(20, 25, 37)")


def test_no_usage_statistics_are_sent():
    config = tomllib.loads((APP.parent / ".streamlit/config.toml").read_text())
    assert config["browser"]["gatherUsageStats"] is False


def test_a_port_in_use_is_one_line(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["dashboard", "--port", str(port)]) == 1
    assert capsys.readouterr().err == f"error: port {port} is in use; choose another with --port\n"


def test_a_port_that_does_not_exist_is_one_line(capsys):
    assert main(["dashboard", "--port", "70000"]) == 1
    assert capsys.readouterr().err == "error: there is no port 70000; the highest is 65535\n"


def test_a_mistyped_store_is_reported_before_the_server_starts(monkeypatch, capsys):
    monkeypatch.setenv("METTLE_DATABASE_URL", "mysql://me@127.0.0.1/mettle")
    assert main(["dashboard", "--port", str(free_port())]) == 1
    assert capsys.readouterr().err.startswith("error: the database URL must start with")
