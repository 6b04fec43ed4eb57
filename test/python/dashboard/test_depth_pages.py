"""The Agent, Index and Proof pages."""

import pytest
from support import history
from support.pages import view

from agent.units import HOUR, PRICE_SCALE, WAD

OLDER, NEWER = "Older ›", "‹ Newer"  # noqa: RUF001
ZERO_IN_5 = {"agent": "ZERO", "round": 5}


def test_paging_reaches_each_decision_once(url):
    history.write(url, rounds=30, first_round=100)
    pages = [view(page="agent", agent="Steady Yield")]
    while older := pages[-1].link(OLDER):
        pages.append(view(**older))
    assert [text for page in pages for text in page.texts(".round")] == [f"Round {n}" for n in range(131, 99, -1)]
    assert view(**pages[2].link(NEWER)).texts(".round") == pages[1].texts(".round")


def test_a_decision_has_its_rationale_adjustments_result_and_proof(url):
    history.write(url, rounds=6)
    legs = [{"asset": "mETH", "size_bps": 1_250}]
    decision = {"legs": legs, "rationale": "Why not.", "adjustments": ["capped"], "tx_hash": "0x" + "ab" * 32}
    history.change(url, "decisions", ZERO_IN_5, source="model", by_model=True, **decision)
    history.change(url, "results", ZERO_IN_5, return_wad=-WAD // 50, pnl_usd=-200 * WAD, score=48)
    page = view(page="agent", agent="ZERO")
    entry = page.one("#decision-5")
    assert entry.text == "Round 5 mETH 12.5% by model Why not. capped -2.00% -$200.00 · score 48 0xabababab… · proof"
    assert entry.link("proof") == {"page": "proof", "battle": "1", "agent": "ZERO", "round": "5"}
    assert "Not settled" in page.one("#decision-7").text


@pytest.mark.parametrize("explorer_url", [None, "javascript:alert(1)//", "https://explorer.example/"])
def test_transactions_and_the_vault_link_to_a_public_chains_explorer(url, explorer_url):
    history.write(url, rounds=1, explorer_url=explorer_url)
    history.change(url, "agents", {"name": "ZERO"}, vault="0x11")
    history.change(url, "decisions", {}, tx_hash="0x22")
    links = {a.attributes["href"] for a in view(page="agent", agent="ZERO").all("a")}
    expected = {"https://explorer.example/address/0x11", "https://explorer.example/tx/0x22"}
    assert {link for link in links if link[0] != "?"} == (expected if "https" in str(explorer_url) else set())


def test_a_learner_is_set_against_its_twin_with_its_history_and_cost(url):
    history.write(url, rounds=4)
    history.change(url, "agents", {"name": "ZERO"}, share_price=WAD * 103 // 100, inference_usd=25 * WAD)
    history.change(url, "agents", {"twin_of": "ZERO"}, share_price=WAD * 101 // 100)
    page = view(page="agent", agent="ZERO")
    assert page.texts("#twin dd") == ["+3.00%", "+1.00%", "+200 bps"]
    assert page.one(".headline").text.endswith("+2.75%")
    assert "Cost of inference $25.00 -25 bps of return" in page.texts(".tile")
    assert page.texts(".history .chip") == ["Rolled back", "Rewritten"]
    assert "ZERO (twin)" in page.texts(".tag .said")
    assert "A verdict needs 30 rounds with a position" in page.text
    assert not view(page="agent", agent="Steady Yield").all("#twin")


def test_the_index_shows_its_books_and_weights_in_any_round(url):
    history.write(url, rounds=60)
    books = {"share_price": WAD * 5 // 4, "total_usd": 1_000 * WAD, "cash_usd": 700 * WAD}
    history.change(url, "index_rounds", {"round": 50}, vaults=[vault(held=0.3)], **books)
    page = view(page="index", round=50)
    assert page.texts(".tile b") == ["$1.2500", "$1,000.00", "$700.00", "$250.00", "40.00 shares"]
    assert {"🧊 ZERO 30.0%", "Cash 70.0%"} <= set(page.texts(".stacked .tag"))
    assert "During round 61" in view(page="index").text


def vault(**changes):
    qualified = {"held": 0.0, "target": 0.15, "strength": 1.5, "decided": 40, "average_score": 50.0, "listed": None}
    return {"agent": "ZERO", "standing": "qualified", **qualified, **changes}


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"held": 0.15}, "Funded It passes every gate"),
        ({}, "Not funded It qualifies. Money moves at a boundary"),
        ({"listed": False}, "Not funded It qualifies, but the index's owner has not listed it"),
        ({"target": 0.01}, "Not funded It qualifies, but the index takes on no vault for a weight of 2% or less"),
        ({"standing": "too few rounds", "decided": 0, "average_score": None}, "it has decided 0 of the 30 required"),
        ({"standing": "average score too low"}, "Not funded Its average score is under the 49 required"),
        ({"standing": "no recent position"}, "Not funded It has held no position in the last 180 rounds"),
        ({"standing": "evidence under the threshold", "held": 0.1}, "Being recalled Its evidence is under"),
    ],
)
def test_the_index_gives_the_reason_that_an_agent_is_or_is_not_funded(url, changes, reason):
    history.write(url, rounds=1)
    history.change(url, "index_rounds", {}, vaults=[vault(**changes)])
    assert reason in view(page="index").one(".funding tbody tr").text


def checks(**query):
    shown = view(page="proof", **query).all(".check")
    return [f"{check.one('span').attributes['aria-label']}: {check.one('p').text}" for check in shown]


def test_a_proof_shows_the_time_the_hash_and_the_prices(url):
    history.write(url, rounds=6, genesis=0, mode="live")
    history.change(url, "results", ZERO_IN_5, legs=[{"asset": "mETH", "size_bps": 5_000}], score=55)
    history.change(url, "rounds", {"round": 5}, prices={"mETH": str(3_000 * PRICE_SCALE)})
    history.change(url, "rounds", {"round": 6}, prices={"mETH": str(3_300 * PRICE_SCALE + 1)}, state="skipped")
    assert checks(**ZERO_IN_5) == [
        "passed: Sealed 5 minutes before its boundary",
        "passed: The stored words match the sealed hash",
        "passed: The vault scored it 55",
    ]
    page = view(page="proof", **ZERO_IN_5)
    assert page.texts(".timeline dd")[:2] == ["1 Jan 1970, 19:55:00 UTC", "1 Jan 1970, 20:00:00 UTC"]
    assert page.texts(".timeline dd")[3] == "skipped: priced by boundary 6"
    assert "Entry $3,000 Exit $3,300.000000000001 Move +10.0000%" in page.text


@pytest.mark.parametrize(
    "change", [{"rationale": "I knew it."}, {"model": "other"}, {"prompt_hash": "0x1"}, {"param_version": 2}]
)
def test_words_that_were_changed_after_sealing_fail_the_proof(url, change):
    history.write(url, rounds=6)
    history.change(url, "decisions", ZERO_IN_5, **change)
    assert checks(**ZERO_IN_5)[1] == "failed: The stored words are not the ones that were sealed"


@pytest.mark.parametrize("mode", ["simulated", "replay"])
def test_a_seal_on_a_virtual_clock_is_no_proof_against_hindsight(url, mode):
    history.write(url, rounds=6, mode=mode)
    assert checks(**ZERO_IN_5)[0].startswith("open: Sealed before its boundary, but on a virtual clock")


def test_a_seal_at_its_boundary_fails_the_proof(url):
    history.write(url, rounds=6, genesis=0)
    history.change(url, "decisions", ZERO_IN_5, sealed_at=5 * 4 * HOUR)
    assert checks(**ZERO_IN_5)[0].startswith("failed")


def test_what_cannot_be_checked_is_never_shown_as_passed(url):
    history.write(url, rounds=6)
    waiting = "open: The seal is read back from the chain once the round has started"
    assert checks(agent="ZERO", round=8) == [waiting, waiting, "open: The round has not been settled"]

    history.change(url, "decisions", ZERO_IN_5, status="timed_out", rationale_hash=None, sealed_at=None, tx_hash=None)
    history.change(url, "results", ZERO_IN_5, outcome="none", legs=[], score=None)
    assert checks(**ZERO_IN_5) == ["open: Nothing was sealed", "open: Nothing was sealed", "open: Not scored"]

    history.change(url, "decisions", {"agent": "MAX"}, source="outside", rationale="", model="")
    assert checks(agent="MAX")[1] == "open: This agent keeps its words elsewhere, so only their hash is here"
