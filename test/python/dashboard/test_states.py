"""Every page with data, with none, and with the store out of reach."""

import socket

import pytest
from support import history, postgres, supabase
from support.pages import refresh, start, view

from agent.home import Home
from dashboard.address import PAGES

each_page = pytest.mark.parametrize("page", PAGES)
HEADINGS = {"battle": "ROUND 40 COMPLETE", "agent": "Momentum Alpha", "index": "The index", "proof": "Round 40"}


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


@each_page
def test_a_page_shows_the_battle(url, page):
    history.write(url)
    shown = view(page=page)
    assert shown.one("h1").text == HEADINGS[page]
    assert shown.one(".badge").text == "Simulated"
    assert not shown.all(".banner")


@each_page
def test_with_no_battle_a_page_says_how_to_start_one_and_creates_nothing(page):
    shown, home = view(page=page), Home.find().path
    assert shown.one("h1").text == "Waiting for a battle"
    assert shown.texts("pre") == [f"mettle run --home {home}", f"mettle battle start --preset duel --home {home}"]
    assert not home.exists()


@each_page
def test_a_battle_that_was_only_just_created_has_nothing_to_show_yet(url, page):
    history.write(url, rounds=0, agents=(), heartbeat_at=None)
    shown = view(page=page)
    assert ("The index has not opened" if page == "index" else "No agents yet") in shown.text
    assert "No runner has taken up this battle yet" in shown.one(".banner").text


@each_page
def test_before_the_first_result_there_is_no_leader_and_no_curve(url, page):
    history.write(url, rounds=0, first_round=900)
    shown = view(page=page)
    assert shown.one("h1").text == {**HEADINGS, "battle": "WARMING UP", "agent": "MAX", "proof": "Round 901"}[page]
    assert not shown.all(".leader") + shown.all("polyline")


@each_page
@pytest.mark.parametrize("store", ["damaged file", "postgres", "supabase", "no key"])
def test_a_store_out_of_reach_gives_its_cause_and_no_secret(monkeypatch, closed_port, page, store):
    if store == "damaged file":
        Home.find().path.mkdir()
        Home.find().database_file.write_text("not a database " * 20)
    elif store == "postgres":
        monkeypatch.setenv("METTLE_DATABASE_URL", f"postgresql://me:hush-hush@127.0.0.1:{closed_port}/mettle")
    else:
        monkeypatch.setenv("SUPABASE_URL", f"http://127.0.0.1:{closed_port}")
        monkeypatch.setenv("SUPABASE_PUBLISHABLE_KEY", "sb_publishable_hush-hush" if store == "supabase" else "")
    shown = view(page=page)
    cause = {"damaged file": "not a database", "no key": "SUPABASE_PUBLISHABLE_KEY is not set"}
    assert shown.one("h1").text == "The store is out of reach"
    assert cause.get(store, "cannot read the store") in shown.one("pre").text
    assert "hush" not in shown.text


def test_a_page_left_open_stays_up_through_an_outage_and_says_so(url):
    history.write(url)
    app, file = start(), Home.find().database_file
    refresh(app)
    saved = file.read_bytes()
    file.write_text("not a database " * 20)
    during = refresh(app)
    assert during.one("h1").text == "ROUND 40 COMPLETE"
    assert "out of date" in during.one(".banner").text
    file.write_bytes(saved)
    assert not refresh(app).all(".banner")


@each_page
def test_a_quiet_runner_is_reported_until_its_battle_ends(url, now, page):
    history.write(url, rounds=2, status="ending", heartbeat_at=now - 330)
    assert "The runner has gone quiet: nothing heard for 5 minutes." in view(page=page).one(".banner").text
    history.change(url, "battles", {}, status="ended")
    assert not view(page=page).all(".banner")


@pytest.mark.parametrize(
    ("query", "heading"),
    [
        ({"battle": 7}, "No such battle"),
        ({"page": "agent", "agent": "Cash"}, "No such agent"),
        ({"page": "proof", "agent": "a\0b"}, "No such agent"),
        ({"page": "proof", "round": 999_999_999}, "Round 999,999,999"),
        ({"page": "index", "round": 0}, "The index has not opened"),
        ({"page": "nowhere", "battle": "x", "round": "9" * 30, "left": "nobody"}, "ROUND 3 COMPLETE"),
    ],
)
def test_a_mistyped_address_gets_a_page(url, query, heading):
    history.write(url, rounds=3)
    assert view(**query).one("h1").text == heading


def test_postgres_and_supabase_show_the_same_pages_as_sqlite(url, monkeypatch):
    """Eight curves of 191 points are more than Supabase's cap of 1,000 rows."""
    battle = {"rounds": 190, "agents": ["ZERO", 'a,"b" (c)\\', "null", "é 🙂", "1.50"], "status": "ended", "genesis": 0}

    def pages():
        queries = [{"page": page} for page in PAGES] + [{"page": "agent", "agent": name} for name in battle["agents"]]
        shown = [view(**query) for query in queries]
        return [(page.text, [line.attributes for line in page.all("polyline")]) for page in shown]

    history.write(url, **battle)
    expected = pages()
    assert len(expected[0][1]) == 8
    Home.find().database_file.unlink()

    database = history.write(postgres.fresh_url(), **battle)
    monkeypatch.setenv("METTLE_DATABASE_URL", database)
    assert pages() == expected

    monkeypatch.delenv("METTLE_DATABASE_URL")
    with supabase.serve(database) as api:
        monkeypatch.setenv("SUPABASE_URL", api)
        monkeypatch.setenv("SUPABASE_PUBLISHABLE_KEY", supabase.PUBLISHABLE_KEY)
        assert pages() == expected
