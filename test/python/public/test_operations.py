"""Logs, health, alerts, `mettle check`, and secrets."""

import json
import re
import time
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from eth_account import Account
from streamlit.components.v2.component_manager import BidiComponentManager
from support import nodes
from support.commands import attempt, mettle, status
from support.http import Response
from support.models import Reply, decision, model_server
from support.operators import (
    KEYS,
    LAST_TRY,
    OPERATOR,
    ROUND_SECONDS,
    START,
    agent,
    rising,
    rows,
    secret,
    webhook,
)
from support.pages import view
from support.postgres import PASSWORD, fresh_url
from support.waiting import wait_for

from agent.battle.health import problems
from agent.errors import MettleError
from agent.store import battles, tables

UNHEALTHY = 3


def crashing(coin, at):
    return rising(coin, at) * (0.6 if at > START + 1.5 * ROUND_SECONDS else 1)


def play_late(world, rounds, *players):
    for round_ in rounds:
        world.move_to(round_, LAST_TRY)
        for player in players:
            player.step()


def test_each_of_the_four_incidents_fires_the_webhook_once_across_a_restart(world):
    world.feeds.price = crashing
    world.anvil.fund(KEYS["operator"].address, 4 * 10**16)
    with webhook() as hook, model_server(Reply("overloaded", status=400)) as server:
        environment = OPERATOR | {"METTLE_WEBHOOK_URL": hook.url}
        with world.player("operator", environment, agent() + agent("Steady Yield", server.brain_toml())) as operator:
            play_late(world, range(4), operator)
            world.feeds.bybit.status = world.feeds.coingecko.status = 500
            play_late(world, [4, 5], operator)
        told = list(hook.alerts)
        with world.player("operator", environment) as operator:
            play_late(world, [6, 7], operator)
            world.feeds.bybit.status = 200
            play_late(world, [8, 9], operator)
    assert hook.alerts == told
    assert [(alert["kind"], alert["subject"]) for alert in told] == [
        ("low_gas", KEYS["operator"].address),
        ("rail_tripped", "Momentum Alpha"),
        ("failing_model", "Steady Yield"),
        ("stale_feed", "decisions of Momentum Alpha"),
    ]


def test_a_key_with_no_gas_left_is_reported_though_its_work_fails(world):
    with webhook() as hook, world.player("operator", OPERATOR | {"METTLE_WEBHOOK_URL": hook.url}, agent()) as operator:
        world.anvil.fund(KEYS["operator"].address, 1)
        with pytest.raises(MettleError, match="cannot pay"):
            world.play([1], operator)
    assert [alert["kind"] for alert in hook.alerts] == ["low_gas"]


def test_processes_on_one_store_send_one_alert_and_a_refused_one_is_sent_again(world, monkeypatch):
    monkeypatch.setattr("agent.run.alerts.RETRY_SECONDS", 0)
    with webhook() as hook:
        hooked = {"METTLE_WEBHOOK_URL": hook.url}
        with (
            world.player("all", {"METTLE_REPORTER_KEYS": secret("reporter 1")}) as silent,
            world.player("all", hooked | {"METTLE_REPORTER_KEYS": secret("reporter 2")}) as reporter,
            world.player("all", hooked | {"METTLE_KEEPER_KEY": secret("keeper")}) as keeper,
        ):
            hook.status = world.feeds.bybit.status = world.feeds.coingecko.status = 500
            world.play(range(4), silent, reporter, keeper)
            hook.status = 200
            world.play([4, 5], silent, reporter, keeper)
    assert [(alert["kind"], alert["subject"], alert["round"]) for alert in hook.alerts] == [("stale_feed", "marks", 1)]


def test_the_health_check_follows_the_heartbeat_and_open_incidents(world):
    home = ("--home", world.folder / "operator")

    def check():
        ran = attempt("battle", "status", "--check", "--json", *home)
        report = json.loads(ran.out)
        assert ran.code == (UNHEALTHY if report["problems"] else 0)
        return report["problems"]

    # The keeper pays for the boundary, so the operator's balance is the same whenever the runner reads it.
    environment = OPERATOR | {"METTLE_KEEPER_KEY": secret("keeper")}
    world.mettle("operator", environment, "battle", "start", text=agent())
    assert check() == ["no runner has started yet"]
    runner = world.start("operator", environment, "run", "--loop")
    wait_for(lambda: not check(), runner)
    first_beat = status(*home)["heartbeat_at"]
    wait_for(lambda: status(*home)["heartbeat_at"] > first_beat, runner)
    world.anvil.fund(KEYS["operator"].address, 10**16)
    world.move_to(1, 10)
    wait_for(lambda: any("of the gas coin is left" in problem for problem in check()), runner)
    assert runner.stop() == 0
    with patch("time.time", lambda real=time.time: real() + 60):
        assert check()[0].startswith("the runner has been quiet for")
    log = (world.folder / "operator/mettle.log").read_text()
    assert re.search(r"^\d{4}-\d\d-\d\dT[\d:]{8}Z WARNING 0x\w+: only 0.01 of the gas coin is left$", log, re.MULTILINE)
    assert "INFO battle 1: started. Roles: trader (Momentum Alpha)" in log and "INFO battle 1: stopped" in log


def test_a_runner_that_beats_but_settles_nothing_is_unhealthy(world):
    with world.player("operator", OPERATOR, agent()) as operator:
        battle = operator.venue.battle
    for minutes, found in ((11, []), (13, ["round 1 should have been settled by now"])):
        now = START + minutes * 60
        assert problems(battle._replace(heartbeat_at=now), [], [], now) == found


def test_the_health_check_sees_an_agents_process_die_while_others_keep_the_heartbeat(world):
    def found():
        return json.loads(attempt("battle", "status", "--json", "--home", world.folder / "operator").out)["problems"]

    died = "the process that plays Momentum Alpha has died, though others go on"
    with world.player("operator", OPERATOR, agent()) as operator:
        store, later = operator.venue.store, time.time() + 3_600
        with store.write() as db:
            battles.change(db, operator.venue.battle.id, heartbeat_at=int(later))
        assert died not in found()
        with patch("agent.cli.status.time", SimpleNamespace(time=lambda: later)):
            assert died in found()
    with patch("agent.cli.status.time", SimpleNamespace(time=lambda: later)):
        assert died not in found()


def test_check_tries_each_feed_node_and_key_and_the_webhook(world, monkeypatch):
    def checks(environment):
        ran = world.attempt("operator", environment, "check", "--json", text=agent())
        found = {check["what"]: check["problem"] for check in json.loads(ran.out)["checks"]}
        assert ran.code == any(found.values())
        return found

    world.feeds.now = time.time
    with webhook() as hook, nodes.proxy(world.anvil) as spare:
        world.url = f"{world.url},{spare.url}"
        environment, spare_node = OPERATOR | {"METTLE_WEBHOOK_URL": hook.url}, spare.url.removeprefix("http://")
        assert (
            "ahead of this machine's clock" in checks(environment)[f"the node at {spare_node}, and the contracts there"]
        )
        monkeypatch.setattr("agent.cli.check._CLOCK_TOLERANCE_SECONDS", START)
        assert not any(checks(environment).values())
        assert [alert["kind"] for alert in hook.alerts] == ["test"] * 2

        hook.status, world.feeds.bybit.status = 404, 403
        spare.faults.append(lambda *_: Response("", 401))
        world.anvil.fund(KEYS["operator"].address, 1)
        assert {what: problem for what, problem in checks(environment).items() if problem} == {
            "the Bybit feed": "HTTP 403, this country or address is refused",
            f"the node at {spare_node}, and the contracts there": (
                f"{spare_node} failed (HTTP 401; check the URL and its API key)"
            ),
            "your keys, their roles and their gas": f"low on the gas coin: {KEYS['operator'].address}",
            "the webhook": "HTTP 404",
        }


def test_no_secret_reaches_a_log_an_error_an_export_the_store_or_a_page(world, monkeypatch, capsys):
    monkeypatch.setattr(BidiComponentManager, "discover_and_register_components", lambda *_, **__: None)
    model_key, feed_key, rpc_key, password = "sk-model-5f1d", "CG-feed-9a7c", "rpc-key-0123456789abcdef", "open sesame"
    keystore, database = world.folder / "keystore", fresh_url()
    keystore.write_text(json.dumps(Account.encrypt(secret("operator"), password, kdf="pbkdf2", iterations=2)))

    def model(asked):
        echo = f"{asked.headers['authorization']} is not valid"
        return (
            [decision(rationale=echo), f"no JSON, but {echo}"][asked.number]
            if asked.number < 2
            else Reply(echo, status=401)
        )

    def node_echoes(request, _):
        return nodes.error(request, -32000, f"bad project {rpc_key} at {world.url}")

    with webhook() as hook, model_server(model) as server, nodes.proxy(world.anvil) as node:
        world.url, hook.status = f"{node.url}/v2/{rpc_key}", 500
        settings = agent(brain=server.brain_toml(api_key_env="MODEL_KEY"))
        world.config("operator", settings).open("a").write('coingecko_key_env = "FEED_KEY"\n')
        environment = OPERATOR | {"METTLE_OPERATOR_KEY": str(keystore), "METTLE_OPERATOR_KEY_PASSWORD": password}
        environment |= {"MODEL_KEY": model_key, "FEED_KEY": feed_key, "METTLE_WEBHOOK_URL": hook.url}
        monkeypatch.setenv("METTLE_DATABASE_URL", database)
        with world.player("operator", environment) as operator:
            node.faults.append(nodes.only("eth_sendRawTransaction", node_echoes, times=1))
            play_late(world, range(4), operator)
            world.feeds.bybit.status = 500
            world.feeds.coingecko.reply = Response(f"the key {feed_key} is wrong", 401)
            play_late(world, [4, 5], operator)
            stored = [rows(operator.store, table) for table in tables.metadata.tables.values()]

        # In processes of their own, which have not been told any secret by an earlier command.
        node.faults.append(nodes.only("eth_getCode", node_echoes))
        wrong_database = {"METTLE_DATABASE_URL": database.replace("postgres:", "nobody:")}
        failing = [
            world.start("operator", environment | wrong_database, "check"),
            world.start("operator", environment, "run"),
        ]
        assert [process.finish() for process in failing] == [1, 1]

    shown = {
        "store": repr(stored),
        "log": (world.folder / "operator/mettle.log").read_text(),
        "terminal": "".join(capsys.readouterr()),
        "errors": "".join(process.output for process in failing),
        "exports": "".join(mettle("export", what).out for what in ("decisions", "rounds", "reviews")),
        "status": mettle("battle", "status").out + json.dumps(status()),
        "pages": repr([view(page=page, agent="Momentum Alpha").text for page in ("battle", "agent", "index", "proof")]),
    }
    private_keys = secret("operator", "reporter 1", "reporter 2").replace("0x", "").split(",")
    secrets = [model_key, feed_key, rpc_key, password, PASSWORD, hook.url.rpartition("/")[2], *private_keys]
    for place, text in shown.items():
        assert "[secret]" in text, f"no echo reached the {place}, so it proves nothing"
        assert [one for one in secrets if one.lower() in text.lower()] == [], place
