"""Through the real SDKs, against loopback."""

import json
import socket
import threading
import time
from contextlib import suppress
from decimal import Decimal

import pytest
from support.http import Response
from support.models import FORMATS, ModelServer, Reply, decision, model_server
from support.situations import situation

from agent.brain.build import build_brain, build_model, check_model
from agent.brain.calls import MemoryCalls
from agent.brain.providers import MAX_BODY_BYTES
from agent.decision import Leg, Source, Status
from agent.errors import MettleError
from agent.settings.brain import _ADDRESSES, BrainSettings

PRICES = {"input_usd_per_million": 2, "output_usd_per_million": 10}
COST = Decimal("0.0004")
each_format = pytest.mark.parametrize("provider", FORMATS)


def brain_on(server, provider, **more):
    settings, log = BrainSettings(**server.brain(provider, **PRICES, **more)), MemoryCalls()
    return build_brain(settings, "momentum", build_model(settings, log)), log


def decide(answer, provider, timeout_seconds=30, **more):
    with model_server(answer) as server:
        brain, log = brain_on(server, provider, **more)
        proposal = brain.decide(situation(timeout_seconds=timeout_seconds))
    assert log.calls == [proposal.call]
    return proposal, server.requests


@each_format
def test_a_model_decides_and_pays(provider):
    with model_server(decision().replace(", ", ",\r\n")) as server:
        brain, _ = brain_on(server, provider)
        assert not server.requests
        proposal = brain.decide(situation())
    (asked,) = server.requests
    assert (brain.source, brain.label) == (Source.MODEL, "test-model")
    assert proposal[:4] == ((Leg("mETH", 5_000),), 0.8, "The trend is up.", Status.DECIDED)
    assert (proposal.call.input_tokens, proposal.call.output_tokens, proposal.call.cost_usd) == (100, 20, COST)
    assert proposal.call.prompt == f"{asked.system}\n\n{asked.user}"
    assert (asked.body["model"], asked.body["max_tokens"]) == ("test-model", 2_000)


@each_format
def test_every_reported_fault_is_read_rightly(provider, shared):
    cases = [json.loads(line) for line in (shared / "cases/model-replies.jsonl").read_text().splitlines()]
    assert cases
    with model_server([Reply(case["reply"], case["finish_reason"]) for case in cases]) as server:
        brain, _ = brain_on(server, provider)
        for case in cases:
            proposal = brain.decide(situation())
            held = ",".join(leg.asset for leg in proposal.legs)
            got = held or ("cash" if proposal.status is Status.DECIDED else "failed")
            assert (got, proposal.call.reply, proposal.call.cost_usd) == (case["expect"], case["reply"], COST), case


@each_format
@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (Reply(decision(), "length"), Status.CUT_OFF),
        (Reply("No.", "content_filter"), Status.REFUSED),
        (Reply(""), Status.MALFORMED),
        (Reply(decision() + " " * 150_000), Status.OVERSIZED),
    ],
)
def test_a_failed_reply_is_cash_and_is_charged(provider, reply, status):
    proposal, _ = decide(reply, provider)
    assert (proposal.legs, proposal.status, proposal.call.cost_usd) == ((), status, COST)


@each_format
@pytest.mark.parametrize(
    ("code", "status", "words"),
    [
        (401, Status.PROVIDER_ERROR, "key was refused"),
        (402, Status.BUDGET_SPENT, "out of credit"),
        (410, Status.PROVIDER_ERROR, "successor is next-model"),
        (429, Status.RATE_LIMITED, "too many"),
        (500, Status.PROVIDER_ERROR, "HTTP 500"),
        (307, Status.PROVIDER_ERROR, "HTTP 307"),
    ],
)
def test_an_http_error_is_named_and_never_retried_or_followed(provider, code, status, words):
    headers = {"retry-after": 0, "location": "/v1/messages"} | (
        {"x-model-replacement": "next-model"} if code == 410 else {}
    )
    proposal, requests = decide(Reply("sorry", status=code, headers=headers), provider)
    assert (proposal.status, proposal.call.cost_usd, len(requests)) == (status, 0, 1)
    assert words in proposal.rationale and "sorry" in proposal.rationale


@each_format
@pytest.mark.parametrize(
    "answer",
    [None, Response("<html>Sign in</html>"), Response({"error": {"message": "x"}}), Response([]), Response(b"\xff\0")],
)
def test_a_response_that_is_no_reply_is_a_provider_error(provider, answer):
    proposal, _ = decide(lambda _: answer, provider)
    assert proposal.status is Status.PROVIDER_ERROR
    assert proposal.call.cost_usd > 0


@each_format
def test_an_endless_response_is_not_read(provider):
    assert decide(Response(b" " * (MAX_BODY_BYTES + 1)), provider)[0].status is Status.OVERSIZED


@each_format
def test_a_call_that_times_out_is_charged_for_the_longest_reply(provider):
    proposal, _ = decide(Reply(decision(), delay_seconds=60), provider, timeout_seconds=0.3)
    assert (proposal.status, proposal.call.output_tokens) == (Status.TIMED_OUT, 2_000)


@each_format
def test_a_response_that_trickles_still_times_out(provider):
    def trickle():
        with listener.accept()[0] as peer, suppress(OSError):
            peer.recv(65_536)
            peer.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 1000\r\n\r\n")
            for _ in range(1_000):
                peer.sendall(b" ")
                time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        brain, _ = brain_on(ModelServer(f"http://127.0.0.1:{listener.getsockname()[1]}", []), provider)
        assert brain.decide(situation(timeout_seconds=0.5)).status is Status.TIMED_OUT


def test_only_text_blocks_are_read_and_cached_tokens_are_charged():
    content = [{"type": "thinking", "thinking": decision("fBTC")}, {"type": "text", "text": decision()}]
    usage = {"input_tokens": 10, "output_tokens": 20, "cache_read_input_tokens": 90}
    proposal, _ = decide(Response({"content": content, "stop_reason": "end_turn", "usage": usage}), "anthropic")
    assert (proposal.legs[0].asset, proposal.call.cost_usd) == ("mETH", COST)


def test_a_gateways_own_cost_is_believed_and_missing_usage_is_estimated():
    reply = {"choices": [{"message": {"content": decision()}}]}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "cost": 0.07}
    assert decide(Response(reply | {"usage": usage}), "openai")[0].call.cost_usd == Decimal("0.07")
    assert decide(Response(reply), "openai")[0].call.cost_usd > COST
    for odd in ({"total": 1}, -1, "NaN"):
        call = decide(Response(reply | {"usage": usage | {"cost": odd}}), "openai")[0].call
        assert (call.status, call.cost_usd) == (Status.DECIDED, Decimal("0.000012"))


def test_a_refusal_in_its_own_field_is_kept():
    proposal, _ = decide(Response({"choices": [{"message": {"content": None, "refusal": "No."}}]}), "openai")
    assert (proposal.status, proposal.call.reply) == (Status.REFUSED, "No.")


@pytest.fixture
def personal_keys(monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "personal-key")
    for name in ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Token: personal-key\nAuthorization: personal-key")


@each_format
def test_a_personal_key_never_reaches_another_server(provider, personal_keys):
    _, (asked,) = decide(decision(), provider)
    assert "personal-key" not in str(asked.headers)


@pytest.mark.parametrize(("provider", "limit"), [("openai", "max_completion_tokens"), ("anthropic", "max_tokens")])
def test_the_provider_itself_gets_its_usual_key_and_its_newest_form(provider, limit, personal_keys, monkeypatch):
    with model_server(decision()) as server:
        monkeypatch.setitem(_ADDRESSES, provider, server.brain(provider)["base_url"])
        assert check_model(BrainSettings(provider=provider, model="m")) is None
    (asked,) = server.requests
    assert (asked.headers["authorization"], asked.body[limit]) == ("Bearer personal-key", 2_000)
    assert asked.headers.get("anthropic-version") != "2023-06-01"


@pytest.mark.parametrize("variable", ["BANKR_LLM_KEY", "BANKR_API_KEY"])
def test_bankr_gets_its_own_key_in_the_older_headers(variable, personal_keys, monkeypatch):
    monkeypatch.setenv(variable, "bankr-key")
    proposal, (asked,) = decide(decision(), "bankr")
    assert proposal.status is Status.DECIDED
    assert (asked.headers["x-api-key"], asked.headers["anthropic-version"]) == ("bankr-key", "2023-06-01")
    assert "personal-key" not in str(asked.headers)


@each_format
def test_the_agents_key_is_sent_and_never_kept(provider, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-the-agents-own")
    for answer in (Reply("bad key sk-the-agents-own", status=401), decision(rationale="sk-the-agents-own\x1b")):
        proposal, (asked,) = decide(answer, provider, api_key_env="MY_KEY")
        assert asked.headers["authorization"] == "Bearer sk-the-agents-own"
        assert "[secret]" in proposal.rationale and "sk-the" not in str(proposal)


@pytest.mark.parametrize(
    ("provider", "variable"),
    [("anthropic", "ANTHROPIC_API_KEY"), ("openai", "OPENAI_API_KEY"), ("bankr", "BANKR_LLM_KEY")],
)
def test_a_missing_key_is_named_before_any_call(provider, variable):
    with pytest.raises(MettleError, match=variable):
        build_model(BrainSettings(provider=provider, model="m"), MemoryCalls())


@each_format
def test_check_makes_one_call_and_says_what_is_wrong(provider):
    with model_server(["OK", Reply(status=404), ""]) as server:
        settings = BrainSettings(**server.brain(provider))
        assert check_model(settings) is None
        assert "check the brain's model and base_url" in check_model(settings)
        assert "empty" in check_model(settings)
        assert "UNSET_KEY" in check_model(BrainSettings(**server.brain(provider, api_key_env="UNSET_KEY")))
        assert len(server.requests) == 3


@each_format
def test_a_server_that_is_not_listening_is_named_and_costs_nothing(provider):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}"
        settings = BrainSettings(provider=provider, model="m", base_url=url, **PRICES)
        proposal = build_brain(settings, "momentum", build_model(settings, MemoryCalls())).decide(situation())
    assert proposal.rationale.startswith(f"cannot reach {url}")
    assert proposal.call.cost_usd == 0
