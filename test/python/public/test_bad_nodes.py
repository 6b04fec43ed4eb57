"""The whole runner on a chain that misbehaves."""

import signal
from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from eth_account import Account
from support import nodes
from support.operators import DECIDING, KEYS, OPERATOR, PRICED, agent, secret
from support.postgres import execute, fresh_url
from support.waiting import wait_for

from agent.errors import MettleError
from agent.store import tables

NAME = "Momentum Alpha"


@pytest.fixture
def impatient(world):
    with patch("agent.run.runner._SHORTEST_CHORE_SECONDS", 0.2):
        yield


@contextmanager
def behind(world, *faults):
    with nodes.proxy(world.anvil, *faults) as node:
        world.url = node.url
        yield node


def assert_each_once(world, player):
    """Every nonce that the operator has spent went to an intent of its own, and the record verifies."""
    mined = player.rows(tables.transactions, state="mined")
    assert max(Counter(row.intent for row in mined).values()) == 1
    assert len(mined) == world.arena.node.nonce(KEYS["operator"].address)
    assert "results in the store match" in world.mettle("operator", {}, "verify")


@pytest.mark.parametrize(
    "fault",
    [
        nodes.every(2, nodes.silent_after_accepting(times=100)),
        nodes.every(7, nodes.too_many_requests),
        nodes.every(5, nodes.down),
        nodes.loses_transactions(2),
    ],
    ids=["silent after accepting", "429", "hangs up", "loses transactions"],
)
def test_a_flaky_node_costs_no_round(world, fault):
    with behind(world, fault), world.player("operator", OPERATOR, agent()) as operator:
        world.play(range(3), operator)
        assert [row.outcome for row in operator.rows(tables.results, agent=NAME)] == ["traded"]
        assert world.vault(NAME).read("lastSealedRound") == 3
        assert_each_once(world, operator)


def test_a_node_that_stalls_is_passed_over_for_one_that_does_not(world):
    with behind(world) as lagging:
        world.url = f"{lagging.url},{world.anvil.url}"
        with world.player("operator", OPERATOR, agent()) as operator:
            world.play([0], operator)
            operator.venue.arena.node.patience = nodes.QUICK._replace(stale_seconds=0)
            lagging.faults.append(nodes.stuck_at(world.anvil.height))
            world.play([1, 2], operator)
            assert operator.venue.battle.settled_round == 1
            assert world.vault(NAME).read("lastSealedRound") == 3
            # A new command has seen no block to compare with, and goes by the wall clock.
            with patch("time.time", lambda: world.time):
                assert_each_once(world, operator)


def test_a_reorganisation_is_undone_in_the_store(world):
    with world.player("operator", OPERATOR, agent()) as operator:
        world.play([0, 1], operator)
        height = world.anvil.height
        world.play([2], operator)
        world.move_to(3, PRICED)
        operator.step()
        assert [row.outcome for row in operator.rows(tables.results, agent=NAME)] == ["traded"] * 2
        assert operator.rows(tables.decisions, round=3)[0].status == "decided"

        # It takes with it two marks, their settlements, and a seal that it is now too late to send again.
        world.anvil.reorganise(world.anvil.height - height)
        world.move_to(3, PRICED + 1)
        operator.step()
        assert operator.rows(tables.decisions, round=3)[0].status == "not_sealed"
        world.play([3, 4], operator)
        assert [row.outcome for row in operator.rows(tables.results, agent=NAME)] == ["traded", "traded", "none"]
        assert all(
            world.arena.node.block(row.block_number).hash == row.block_hash for row in operator.rows(tables.rounds)
        )
    assert "rebuilding the record" in (world.folder / "operator/mettle.log").read_text()
    world.mettle("operator", {}, "verify")


def test_nothing_is_recorded_before_its_confirmations(world):

    def mine_while_asked(request, forward):
        world.anvil.mine(1, 0)
        return forward(request)

    with (
        behind(world, nodes.only("eth_getTransactionReceipt", mine_while_asked)),
        world.player("operator", OPERATOR, f"[network]\nconfirmations = 3\n{agent()}") as operator,
    ):
        world.play(range(3), operator)
        (_, second) = operator.rows(tables.rounds)
        settled = [row for row in operator.rows(tables.transactions, round=2) if row.intent.startswith("settle")]
        assert settled[-1].block_number <= second.block_number <= world.anvil.height - 3
        assert_each_once(world, operator)


def test_a_runner_killed_with_a_round_in_flight_and_started_twice_seals_it_once(world):
    vault, address = world.vault(NAME), KEYS["operator"].address
    world.move_to(0, DECIDING)
    world.anvil.pause_mining()
    killed = world.start("operator", OPERATOR, "run", "--loop", text=agent())
    wait_for(lambda: world.anvil.rpc("eth_getTransactionCount", address, "pending") != "0x0", killed)
    killed.stop(signal.SIGKILL)

    runners = [world.start("operator", OPERATOR, "run", "--loop") for _ in range(2)]
    (refused,) = wait_for(lambda: [runner for runner in runners if runner.code is not None])
    (resumed,) = set(runners) - {refused}
    assert refused.code == 1 and f"already holds agent {NAME}" in refused.output and "stop it first" in refused.output
    wait_for(lambda: "Battle 1 on chain" in resumed.output, resumed)
    world.anvil.rpc("evm_setAutomine", True)
    world.move_to(0, DECIDING + 1)
    world.move_to(1, DECIDING)
    wait_for(lambda: vault.read("lastSealedRound") == 2, resumed)
    assert resumed.stop() == 0 and "error" not in resumed.output
    with world.player("operator", OPERATOR) as operator:
        assert [row.round for row in operator.rows(tables.transactions) if row.intent.startswith("seal")] == [1, 2]
        assert_each_once(world, operator)


def test_a_second_runner_with_another_store_cannot_seal_again_and_is_told(world, capsys):
    trader = {"METTLE_TRADER_KEY": secret("operator")}
    with world.player("first", trader, agent()) as first, world.player("second", trader, agent()) as second:
        world.play([0], first, second)
        assert not second.rows(tables.transactions)
    assert "round 1 is sealed already; does another runner have its key?" in capsys.readouterr().err


def test_a_keepers_stuck_transaction_costs_no_decision(world, impatient):
    environment = OPERATOR | {"METTLE_KEEPER_KEY": secret("keeper")}

    def loses_the_keepers(request, forward):
        is_keepers = Account.recover_transaction(request["params"][0]) == KEYS["keeper"].address
        return nodes.result(request, "0x" + "00" * 32) if is_keepers else forward(request)

    with behind(world) as node, world.player("operator", environment, agent()) as operator:
        node.faults.append(nodes.only("eth_sendRawTransaction", loses_the_keepers))
        world.play(range(3), operator)
        assert (world.vault(NAME).read("lastSealedRound"), world.arena.market.read("latestMark")) == (3, 0)
        node.faults.clear()
        world.move_to(3, PRICED)
        wait_for(lambda: operator.step() or operator.venue.battle.settled_round == 2)


def test_an_agent_whose_key_has_run_dry_costs_the_others_nothing(world):
    keys = OPERATOR | {"RIVAL_KEY": secret("rival")}
    roster = agent("Rival", more='key_env = "RIVAL_KEY"') + agent()
    world.mettle("operator", keys, "launch", text=roster)
    with world.player("operator", keys) as operator:
        world.anvil.fund(KEYS["rival"].address, 1)
        with pytest.raises(MettleError, match="cannot pay for seal:1"):
            world.play([0], operator)
        assert [world.vault(name).read("lastSealedRound") for name in ("Rival", NAME)] == [0, 1]
        world.anvil.fund(KEYS["rival"].address)
        operator.step()
        assert world.vault("Rival").read("lastSealedRound") == 1


def test_a_roster_too_large_for_one_transaction_is_split(world):
    names = [one.name for one in world.arena.fetch_agents()]
    restless = '{ provider = "python", import_path = "support.strategies:Restless" }'
    with world.player("operator", OPERATOR, "".join(agent(name, restless) for name in names)) as operator:
        world.anvil.rpc("evm_setBlockGasLimit", 900_000)
        try:
            world.play(range(3), operator)
        finally:
            world.anvil.rpc("evm_setBlockGasLimit", 30_000_000)
        sent = Counter(row.intent.partition(":")[0] for row in operator.rows(tables.transactions, round=1))
        assert sent["seal"] > 1 and sent["settle"] > 1
        assert [len(operator.rows(tables.results, agent=name)[0].legs) for name in names] == [4] * 5
        assert_each_once(world, operator)


def test_a_lost_database_stops_the_runner_with_one_line_and_the_same_command_resumes(world):
    url = fresh_url()
    server, _, name = url.rpartition("/")
    environment, vault = OPERATOR | {"METTLE_DATABASE_URL": url}, world.vault(NAME)
    world.move_to(0, DECIDING)
    runner = world.start("operator", environment, "run", "--loop", text=agent())
    wait_for(lambda: vault.read("lastSealedRound") == 1, runner)
    execute(f"{server}/postgres", f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    execute(f"{server}/postgres", f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
    assert runner.finish() == 1
    assert "the store at 127.0.0.1" in runner.output.splitlines()[-1] and "Traceback" not in runner.output

    execute(f"{server}/postgres", f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    with world.player("operator", environment) as operator:
        world.play([1, 2], operator)
        assert [row.outcome for row in operator.rows(tables.results, agent=NAME)] == ["traded"]


def test_waiting_for_confirmations_gives_way_to_a_decision_and_is_no_error(world, impatient, monkeypatch, capsys):
    environment = OPERATOR | {"METTLE_KEEPER_KEY": secret("keeper")}

    def mines_before_answering(request, forward):
        return forward(request | {"method": "eth_sendRawTransactionSync"})

    with (
        behind(world, nodes.only("eth_sendRawTransaction", mines_before_answering)),
        world.player("operator", environment, f"[network]\nconfirmations = 3\n{agent()}") as operator,
    ):
        monkeypatch.setattr("agent.run.team.Team._seal_all", lambda *_: None)
        world.play([1], operator)
        assert [row.round for row in operator.rows(tables.decisions)] == [2]
        assert [(row.intent, row.state) for row in operator.rows(tables.transactions)] == [("mark:1", "pending")]
    assert "error" not in capsys.readouterr().err
