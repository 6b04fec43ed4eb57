"""Language models on loopback. One server answers in both the OpenAI and the Anthropic format.

    with model_server([decision("mETH"), Reply(status=429)]) as server:
        settings = BrainSettings(**server.brain("openai"))

A script is one answer, a list of answers whose last repeats, or a function from an `Asked` to an answer. An answer is
the reply's text, a dict to be sent as JSON text, a `Reply`, a raw `Response`, or None to drop the connection.
"""

import json
import threading
from contextlib import contextmanager
from typing import NamedTuple

from support.http import Response, serve

FORMATS = ("openai", "anthropic")
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}


class Reply(NamedTuple):
    text: str = ""
    finish_reason: str = "stop"
    """In OpenAI's words; translated for the Anthropic format."""
    delay_seconds: float = 0
    status: int = 200
    """Any other status sends `text` as the error's message."""
    input_tokens: int = 100
    output_tokens: int = 20
    headers: dict | None = None


class Asked(NamedTuple):
    """One request. `number` counts from 0."""

    number: int
    path: str
    headers: dict
    body: dict
    system: str
    user: str


class ModelServer(NamedTuple):
    url: str
    requests: list

    def brain(self, provider="openai", **more):
        """A `brain` table that points here."""
        base_url = f"{self.url}/v1" if provider == "openai" else self.url
        return {"provider": provider, "base_url": base_url, "model": "test-model", **more}

    def brain_toml(self, provider="openai", **more):
        """The same as an inline TOML table."""
        return "{ " + ", ".join(f"{k} = {json.dumps(v)}" for k, v in self.brain(provider, **more).items()) + " }"


def decision(asset="mETH", size_bps=5_000, conviction=0.8, rationale="The trend is up."):
    return json.dumps({"asset": asset, "sizeBps": size_bps, "conviction": conviction, "rationale": rationale})


@contextmanager
def model_server(script):
    requests, lock, closing = [], threading.Lock(), threading.Event()

    def respond(request):
        if request.path not in _BODIES:
            return Response({"error": {"type": "not_found", "message": "no such route"}}, 404)
        body = request.json
        said = {message["role"]: message["content"] for message in body["messages"]}
        with lock:
            system = body.get("system", said.get("system", ""))
            asked = Asked(len(requests), request.path, request.headers, body, system, said["user"])
            requests.append(asked)
        answer = _scripted(script, asked)
        if answer is None or isinstance(answer, Response):
            return answer
        if not isinstance(answer, Reply):
            answer = Reply(answer if isinstance(answer, str) else json.dumps(answer))
        closing.wait(answer.delay_seconds)
        if answer.status != 200:
            return Response({"error": {"type": "error", "message": answer.text}}, answer.status, answer.headers)
        return Response(_BODIES[request.path](answer, body["model"]), headers=answer.headers)

    with serve(respond) as url:
        try:
            yield ModelServer(url, requests)
        finally:
            closing.set()


def _scripted(script, asked):
    if callable(script):
        return script(asked)
    return script[min(asked.number, len(script) - 1)] if isinstance(script, list) else script


def _chat_completion(reply, model):
    message = {"role": "assistant", "content": reply.text}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": reply.finish_reason}],
        "usage": {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens},
    }


def _message(reply, model):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [{"type": "text", "text": reply.text}] if reply.text else [],
        "stop_reason": _STOP_REASONS.get(reply.finish_reason, reply.finish_reason),
        "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
    }


_BODIES = {"/v1/chat/completions": _chat_completion, "/v1/messages": _message}
