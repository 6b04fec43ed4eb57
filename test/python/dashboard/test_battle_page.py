from contextlib import closing

import pytest
from support import history
from support.pages import view

from agent import stats
from agent.store.reader import SqlReader
from agent.units import BPS, HOUR, WAD


def row_of(page, table, name):
    return next(row for row in page.all(f"{table} tbody tr") if name in row.one("th").text)


def test_the_figures_are_those_of_the_stats_board(url):
    history.write(url)
    history.change(url, "agents", {"name": "MAX"}, inference_usd=2_000 * WAD, source="model", model_rounds=1)
    with closing(SqlReader(url)) as reader:
        standings = stats.board(reader.rows("agents"), 4 * HOUR, history.CAPITAL_USD)
    page = view()
    assert page.texts(".scoreboard .name") == [each.name for each in standings if each.kind == "agent"]
    assert len(page.all(".scoreboard tbody tr")) == len(history.NAMES) + len(stats.BASELINES)
    standing = next(each for each in standings if each.name == "MAX")
    assert row_of(page, ".scoreboard", "MAX").texts("td") == [
        stats.signed_percent(standing.net_return_bps / BPS),
        stats.dollars(standing.balance_usd),
        stats.signed_dollars(standing.pnl_usd),
        f"{standing.average_score:.2f}",
        "1 of 40",
    ]
    sharpe, sortino, drawdown, turnover, invested, _ = standing.measures
    assert row_of(page, ".luck", "MAX").texts("td") == [
        "Too early to say",
        *(stats.ratio(sharpe), stats.ratio(sortino), stats.percent(drawdown), stats.percent(turnover)),
        stats.percent(invested, 0),
        *(stats.signed_bps(standing.excess_bps[name]) for name in stats.BASELINES),
    ]


@pytest.mark.parametrize(("first_round", "rounds"), [(1, 1), (7_000, 451)])
def test_each_curve_runs_from_zero_to_the_figure_on_the_scoreboard(url, first_round, rounds):
    history.write(url, rounds, history.names(2), first_round=first_round)
    page = view()
    assert sorted(page.texts(".tag .said")) == sorted(["ZERO", "MAX", *stats.BASELINES])
    for tag in page.all(".tag"):
        readings = tag.one("b").attributes["data-readings"].split("|")
        assert float(readings[0].removesuffix("%")) == 0
        assert readings[-1] == row_of(page, ".scoreboard", tag.one(".said").text).one(".lead").text
    assert ("one round in 3 is drawn" in page.text) == (rounds == 451)


def test_a_close_race_gets_the_decimals_that_tell_it_apart(url):
    history.write(url, 2, ["A"])
    history.change(url, "agents", {"name": "A"}, share_price=WAD + 4 * WAD // 10**6)
    assert view().one(".leader .big").text == "+0.0004%"


def test_an_agent_that_stopped_stays_on_the_board(url):
    history.write(url)
    history.change(url, "agents", {"name": "MAX"}, last_sealed_round=9)
    page = view()
    assert page.texts(".scoreboard .chip") == row_of(page, ".scoreboard", "MAX").texts(".chip")
    assert page.texts(".scoreboard .chip") == ["Nothing sealed since round 9"]


@pytest.mark.parametrize(
    ("battle", "label", "boundary"),
    [
        ({}, "ROUND 14 STARTS IN", 14),
        ({"last_round": 13, "status": "ending"}, "BATTLE ENDS IN", 14),
        ({"first_round": 20, "rounds": 0}, "ROUND 20 STARTS IN", 20),
    ],
)
def test_a_live_battle_counts_down_to_its_next_boundary(url, now, battle, label, boundary):
    genesis = now - 13 * 4 * HOUR - 100
    history.write(url, **{"rounds": 12, "mode": "live", "genesis": genesis, **battle})
    countdown = view().one(".countdown")
    assert countdown.text == label
    assert countdown.one("b").attributes["data-until"] == str(genesis + boundary * 4 * HOUR)


@pytest.mark.parametrize("battle", [{"mode": "simulated"}, {"mode": "replay"}, {"mode": "live", "status": "ended"}])
def test_other_battles_have_no_countdown_and_are_never_late(url, battle):
    history.write(url, rounds=2, genesis=0, **battle)
    page = view()
    assert page.one(".badge").text == battle["mode"].capitalize()
    assert not page.all(".countdown") + page.all(".banner") + page.all(".on-air")


def test_a_live_round_that_has_no_price_shows_how_long_it_has_waited(url, now):
    history.write(url, rounds=12, mode="live", genesis=now - (14 * 4 + 6) * HOUR)
    assert view().one(".banner").text.startswith("Round 13 ended 6 hours ago")


@pytest.mark.parametrize(
    ("agents", "query", "corners"),
    [
        (["A", "MAX", "B", "ZERO"], {}, ["ZERO", "MAX"]),
        (["A", "MAX", "B", "ZERO"], {"left": "B", "right": "A"}, ["B", "A"]),
        (["A", "MAX", "B", "ZERO"], {"right": "ZERO"}, ["MAX", "ZERO"]),
        (["B", "A", "C"], {}, ["B", "A"]),
        (["A"], {}, ["A"]),
    ],
)
def test_the_corners_hold_zero_and_max_or_whom_the_viewer_picks(url, agents, query, corners):
    history.write(url, 2, agents)
    assert view(**query).texts(".corner .name") == corners


def test_a_corner_shows_reasoning_position_taunt_and_what_the_last_review_did(url):
    history.write(url, rounds=5)
    history.change(url, "decisions", {"round": 6}, legs=[{"asset": "MNT", "size_bps": 150}])
    history.change(url, "decisions", {"round": 7}, status="held", legs=[], rationale="Holding.")
    zero, max_ = view().all(".corner")
    assert "Position in round 6 MNT 1.5% Next round 7 Cash Held" in zero.text
    assert zero.one(".reasoning").text.startswith("ZERO reads the market in round 6")
    assert zero.one("blockquote").text == "Taunt of round 4!"
    assert zero.texts(".moved") == ["Trade amount 1.5 ↓ 1", "Cooldown 2h ↑ 4h"]
    assert zero.text.endswith("Rolled back")
    assert max_.texts(".moved") == ["Trade amount 1 ↑ 1.5", "Cooldown 4h ↓ 2h"]
    assert max_.text.endswith("On trial until round 7")


def test_a_failure_is_shown_neither_as_a_choice_nor_as_the_models(url):
    history.write(url, rounds=5)
    history.change(url, "decisions", {"agent": "ZERO"}, status="rate_limited", source="model", legs=[], rationale="429")
    corner = view().one(".left").text
    assert "Failed: rate limited What went wrong round 7 · proof 429" in corner
    assert "Cash" not in corner


def test_the_troll_box_has_the_newest_taunts_in_time_order_with_avatar_and_name(url):
    history.write(url, rounds=70)
    history.change(url, "messages", {"agent": "MAX", "round": 69}, round=70, at=2**31, source="model")
    lines = view().texts(".talk li")
    assert len(lines) == 60
    assert lines[-2:] == [
        "🧊 ZERO round 70 by rule Taunt of round 70!",
        "🔥 MAX round 70 by model Taunt of round 69!",
    ]


def test_an_ended_battle_names_its_winner_and_replays_every_taunt_once(url):
    history.write(url, rounds=150, status="ended")
    history.change(url, "messages", {"agent": "ZERO", "round": 60}, round=61, at=0)  # a round astride two pages
    pages = [view()]
    while later := pages[-1].link("Later ›"):  # noqa: RUF001
        pages.append(view(**later))
    assert "Winner Momentum Alpha" in pages[0].one(".leader").text
    assert [text for page in pages for text in page.texts(".talk p")] == [f"Taunt of round {n}!" for n in range(1, 151)]
    assert view(**pages[-1].link("Start")).texts(".talk p") == pages[0].texts(".talk p")


def test_a_tie_has_no_winner(url):
    history.write(url, 3, ["A", "B"], status="ended")
    history.change(url, "agents", {"kind": "agent"}, share_price=2 * WAD)
    assert view().one(".leader").text == "A tie A and B +100.00%"


def test_the_front_page_is_the_newest_active_battle_and_the_others_can_be_picked(url):
    for number, status in enumerate(("active", "ending", "ended"), 1):
        history.write(url, rounds=number, id=number, status=status)
    page = view()
    assert page.one("h1").text == "ROUND 2 COMPLETE"
    assert [option.attributes["value"] for option in page.all("#bar option")] == [
        "?page=battle",
        *(f"?page=battle&battle={number}" for number in (3, 2, 1)),
    ]
    assert "Battle 2 is on now" in view(battle=3).one(".banner").text
