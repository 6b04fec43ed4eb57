"""Operators, outsiders and strangers on one public arena."""

import json
import re
from contextlib import closing

from support.commands import exported, mettle, status
from support.nodes import narrow_logs, proxy
from support.operators import DECIDING, KEYS, OPERATOR, PRICED, Process, agent, rows, secret
from support.postgres import fresh_url
from support.waiting import wait_for

from agent.ledger import Boundary
from agent.store import tables
from agent.store.database import Store
from agent.units import WAD

OUTSIDER = {"METTLE_TRADER_KEY": secret("outsider")}


def test_six_processes_on_one_postgres_play_a_battle_that_verifies(world, monkeypatch):
    url = fresh_url()
    monkeypatch.setenv("METTLE_DATABASE_URL", url)
    world.mettle("outsider", OUTSIDER, "launch", "Newcomer", "--strategy", "steady")
    run = ("run", "--loop")
    operator = {"METTLE_OPERATOR_KEY": secret("operator")}
    processes = [
        world.start("operator", operator, "run", "--rounds", 2, "--roles", "trader", "allocator", text=agent()),
        world.start("outsider", OUTSIDER, *run),
        world.start("keeper", {"METTLE_KEEPER_KEY": secret("keeper")}, *run),
        *(world.start(f"reporter{n}", {"METTLE_REPORTER_KEYS": secret(f"reporter {n}")}, *run) for n in (1, 2, 3)),
    ]
    wait_for(lambda: all("Battle 1 on chain" in process.output for process in processes), *processes)
    vaults = [world.vault(name) for name in ("Momentum Alpha", "Newcomer")]

    with closing(Store(url)) as store:
        for round_ in range(2):
            world.move_to(round_, DECIDING)
            wait_for(lambda n=round_: all(vault.read("lastSealedRound") == n + 1 for vault in vaults), *processes)
            wait_for(lambda n=round_: len(rows(store, tables.rounds)) == n, *processes)
        # Two reporters are enough. One that has signed is in its loop, where a signal stops it cleanly.
        signer = rows(store, tables.signatures)[0].reporter
        place = [KEYS[f"reporter {n}"].address for n in (1, 2, 3)].index(signer)
        assert processes.pop(place - 3).stop() == 0
        world.move_to(3, PRICED)
        assert [process.finish() for process in processes] == [0] * 5
        sent = rows(store, tables.transactions)

    for process in processes:
        assert not re.search("^(warning|error|critical): ", process.output, re.MULTILINE), process.output
        assert "final results after 2 rounds" in process.output
    assert {row.state for row in sent} == {"mined"}
    assert sorted(row.intent for row in sent if row.intent.startswith("mark")) == ["mark:1", "mark:2", "mark:3"]
    assert (status()["status"], status()["round"]) == ("ended", 2)
    with_store = json.loads(world.mettle("operator", {}, "verify", "--json"))
    assert (with_store["decisions"], with_store["boundary"], len(with_store["checked"])) == (4, 3, 2)
    monkeypatch.delenv("METTLE_DATABASE_URL")
    alone = json.loads(world.mettle("stranger", {}, "verify", "--json"))
    assert alone == with_store | {"checked": []}
    assert not (world.folder / "stranger").exists()


def test_an_outsider_with_a_store_of_its_own_is_on_the_board_and_is_funded_once_listed(world):
    launched = world.mettle("outsider", OUTSIDER, "launch", text=agent("Newcomer"))
    vault, index = world.vault("Newcomer").address, world.arena.index
    assert f"Its vault is {vault}, and {KEYS['outsider'].address} owns it" in launched
    with world.player("outsider", OUTSIDER) as outsider:
        with world.player("operator", OPERATOR, agent()) as operator:
            world.play(range(4), operator, outsider)
            assert index.read("weightOf", vault) > 0
            assert index.read("holdings") == (world.vault("Momentum Alpha").address,)
        with world.player("operator", OPERATOR, f'[arena]\nlisted = ["{vault}"]\n{agent()}') as operator:
            world.play([4, 5], operator, outsider)
            assert index.read("holdingOf", vault)[0] > 0
            (seen,) = operator.rows(tables.agents, name="Newcomer")
            assert (seen.source, seen.rounds) == ("outside", 4)
            assert operator.rows(tables.results) == outsider.rows(tables.results)
    export = world.folder / "owl.jsonl"
    export.write_text(mettle("export", "decisions", "--home", world.folder / "outsider").out)
    assert "5 rationales in the export match" in world.mettle("stranger", {}, "verify", "--export", export)
    for who in ("operator", "outsider"):
        assert "results in the store match" in world.mettle(who, {}, "verify")


def test_naming_the_operators_key_does_not_get_a_vault_listed(world):
    stranger = {"METTLE_TRADER_KEY": secret("operator"), "METTLE_OWNER_KEY": secret("rival")}
    world.mettle("rival", stranger, "launch", "Cuckoo")
    with world.player("operator", OPERATOR, agent()) as operator:
        world.play(range(2), operator)
        (index,) = operator.rows(tables.index_rounds)
    assert [vault["agent"] for vault in index.vaults if vault["listed"]] == ["Momentum Alpha"]


def test_nor_does_taking_a_name_from_the_operators_preset(world):
    stranger = {"METTLE_TRADER_KEY": secret("operator"), "METTLE_OWNER_KEY": secret("rival")}
    world.mettle("rival", stranger, "launch", "MAX")
    with world.player("operator", OPERATOR) as operator:
        world.play(range(2), operator)
        (index,) = operator.rows(tables.index_rounds)
    assert [vault["agent"] for vault in index.vaults if not vault["listed"]] == ["MAX"]
    assert world.vault("MAX").read("lastSealedRound") == 0


def test_launching_twice_launches_once_and_a_run_plays_it_by_its_name(world):
    for _ in range(2):
        said = world.mettle("outsider", OUTSIDER, "launch", "Newcomer", "--max-leg-bps", 5_000)
    assert "run --loop --config" in said and world.url not in said
    assert world.arena.factory.read("vaultCount") == 6
    assert world.vault("Newcomer").read("pendingDepositRequest", 1, KEYS["outsider"].address) == 9_990 * WAD
    assert "with other rails" in world.attempt("outsider", OUTSIDER, "launch", "Newcomer").err
    with world.player("outsider", OUTSIDER) as outsider:
        world.play([0], outsider)
    assert world.vault("Newcomer").read("lastSealedRound") == 1


def test_sync_rebuilds_two_battles_and_the_pause_between_them_from_a_node_that_refuses_wide_log_queries(world):
    world.move_to(2, 0)
    with world.player("operator", OPERATOR, agent(), rounds=1) as operator:
        world.play(range(2, 5), operator)
    world.anvil.mine(1_600, 0)
    world.move_to(20, 0)
    with world.player("operator", OPERATOR) as operator:
        world.play([20, 21, 22, 23, 24, 31], operator)
        wait_for(lambda: operator.step() or operator.venue.battle.settled_round == 30)
        sealed = {row.round: row.tx_hash for row in operator.rows(tables.decisions) if row.round <= 25}
    assert [world.arena.market.read("resolve", boundary)[0] for boundary in (1, 5)] == [Boundary.SKIPPED] * 2

    with proxy(world.anvil, narrow_logs(500)) as node:
        world.url = node.url
        said = world.mettle("stranger", {}, "sync", "--links")
        assert "28 settled rounds" in said and "Found 6 transactions" in said
        assert "Found 0 transactions" in world.mettle("stranger", {}, "sync", "--links")
        world.mettle("stranger", {}, "verify")
    home = ("--home", world.folder / "stranger")
    assert {record["round"]: record["tx_hash"] for record in exported("decisions", *home)} == sealed
    assert status(*home)["agents"][0]["return_bps"] > 0


def test_battle_end_waits_for_the_running_loop_or_settles_by_itself(world):
    home = ("--home", world.folder / "operator")
    with world.player("operator", OPERATOR, agent()) as operator:
        world.play(range(2), operator)
        ending = world.start("operator", OPERATOR, "battle", "end")
        wait_for(lambda: "Ending battle 1" in ending.output, ending)
        world.play([2], operator)
        assert status(*home)["status"] == "ending"
        world.move_to(3, DECIDING)
        assert operator.step()
    assert ending.finish() == 0 and "final results after 2 rounds" in ending.output
    assert world.vault("Momentum Alpha").read("lastSealedRound") == 2

    with world.player("operator", OPERATOR) as operator:
        world.play([3, 4], operator)
    world.move_to(6, PRICED)
    ending = world.start("operator", OPERATOR, "battle", "end")
    wait_for(lambda: status(*home)["last_round"], ending)
    world.move_to(7, PRICED)
    assert ending.finish() == 0 and "Battle 2, live: final results" in ending.output
    assert world.vault("Momentum Alpha").read("lastSealedRound") == 5


def test_a_process_that_joins_without_a_length_does_not_end_the_battle_for_the_others(world):
    with world.player("operator", OPERATOR, agent()) as operator:
        world.play(range(3), operator)
        with world.player("operator", {"METTLE_KEEPER_KEY": secret("keeper")}, loop=False) as keeper:
            assert not keeper.step()
            assert keeper.venue.battle.last_round is None


def test_a_keeper_and_a_reporter_can_share_the_traders_file_without_its_model_key(world):
    brain = '{ provider = "openai", base_url = "http://127.0.0.1:1/v1", model = "m", api_key_env = "UNSET_KEY" }'
    environment = {"METTLE_KEEPER_KEY": secret("keeper"), "METTLE_REPORTER_KEYS": secret("reporter 1")}
    said = world.mettle("keeper", environment, "battle", "start", text=agent(brain=brain))
    assert f"keeper ({KEYS['keeper'].address})" in said and "A mark needs 2 of the reporters' signatures" in said
    refused = world.attempt("operator", OPERATOR, "run", text=agent(brain=brain))
    assert "Momentum Alpha: the environment variable UNSET_KEY is not set" in refused.err


def test_battle_end_needs_no_url_or_key_while_a_loop_is_running(world):
    world.move_to(0, DECIDING)
    runner = world.start("operator", OPERATOR, "run", "--loop", text=agent())
    wait_for(lambda: world.vault("Momentum Alpha").read("lastSealedRound"), runner)
    ending = Process(["battle", "end", "--home", world.folder / "operator"], {}, world.folder, world.folder / "end.log")
    wait_for(lambda: status("--home", world.folder / "operator")["last_round"], runner, ending)
    world.move_to(2, PRICED)
    assert (runner.finish(), ending.finish()) == (0, 0)
    assert "final results after 1 round" in ending.output
