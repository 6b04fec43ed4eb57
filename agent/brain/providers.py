"""Sends one prompt through a provider's SDK, once, and names how it ended."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any, Protocol

import httpx2
from pydantic import ValidationError

from agent.brain.base import Prompt
from agent.brain.wire import NOTHING_USED, AnthropicMessage, ChatCompletion, Outcome
from agent.decision import Status
from agent.errors import MettleError
from agent.settings.brain import BrainSettings
from agent.text import read_secret

MAX_BODY_BYTES = 2_000_000

_NO_KEY = "none"
"""Both SDKs look for a personal key in the environment unless they are given one."""
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}
_RAW_RESPONSE_HEADER = "x-stainless-raw-response"
"""The SDKs read this back from the request, to know that we want the body unparsed."""
_HTTP_FAILURES = {
    401: (Status.PROVIDER_ERROR, "the key was refused"),
    402: (Status.BUDGET_SPENT, "the account is out of credit; top it up and restart"),
    403: (Status.PROVIDER_ERROR, "the key has no access"),
    404: (Status.PROVIDER_ERROR, "check the brain's model and base_url"),
    410: (Status.PROVIDER_ERROR, "the model is retired"),
    429: (Status.RATE_LIMITED, "too many requests"),
}


class _Body(Protocol):
    def iter_bytes(self) -> Iterator[bytes]: ...


class Provider(ABC):
    _format: type[AnthropicMessage | ChatCompletion]
    _sdk_error: type[Exception]

    def __init__(self, settings: BrainSettings) -> None:
        self._settings = settings
        self._model = settings.model or ""
        self._key = _read_key(settings)
        self._headers = {"authorization": f"Bearer {self._key}"} if self._key else {}
        # Redirects stay off, since they would carry the key elsewhere; a proxy cannot reach our loopback.
        self._http = httpx2.Client(event_hooks={"request": [self._sign]}, trust_env=not settings.on_loopback)

    @abstractmethod
    def _open(self, prompt: Prompt, timeout_seconds: float) -> AbstractContextManager[_Body]: ...

    def send(self, prompt: Prompt, timeout_seconds: float) -> Outcome:
        deadline = time.monotonic() + timeout_seconds
        timed_out = Outcome(Status.TIMED_OUT, f"no reply within {timeout_seconds:.3g} s")
        body = bytearray()
        try:
            # Read in pieces: the SDK's time-out restarts with each byte, and it has no limit of size.
            with self._open(prompt, timeout_seconds) as response:
                for piece in response.iter_bytes():
                    body += piece
                    if len(body) > MAX_BODY_BYTES:
                        return Outcome(Status.OVERSIZED, f"the response is over {MAX_BODY_BYTES:,} bytes")
                    if time.monotonic() > deadline:
                        return timed_out
        except (self._sdk_error, httpx2.HTTPError) as error:
            return self._failure(error, timed_out)
        return self._read(body.decode(errors="replace"))

    def _read(self, body: str) -> Outcome:
        try:
            return self._format.model_validate_json(body).outcome()
        except ValidationError:
            return Outcome(
                Status.PROVIDER_ERROR, f"{self._settings.address} did not send a model's reply: {body}", body
            )

    def _failure(self, error: Exception, timed_out: Outcome) -> Outcome:
        if isinstance(response := getattr(error, "response", None), httpx2.Response):
            status, cause = _HTTP_FAILURES.get(response.status_code, (Status.PROVIDER_ERROR, "the request failed"))
            if successor := response.headers.get("x-model-replacement"):
                cause += f"; its successor is {successor}"
            return Outcome(status, f"HTTP {response.status_code}, {cause}: {response.text}", usage=NOTHING_USED)
        reason = error if isinstance(error, httpx2.HTTPError) else error.__cause__ or error
        if isinstance(reason, httpx2.ConnectError | httpx2.ConnectTimeout):
            return Outcome(Status.PROVIDER_ERROR, f"cannot reach {self._settings.address}: {reason}", "", NOTHING_USED)
        if isinstance(reason, httpx2.TimeoutException):
            return timed_out
        return Outcome(Status.PROVIDER_ERROR, f"the connection to {self._settings.address} failed: {reason}")

    def _sign(self, request: httpx2.Request) -> None:
        """The SDKs add headers from the environment, meant for their makers. No other server gets them."""
        if self._settings.provider == "bankr" or not self._settings.at_own_address:
            for name in set(request.headers) - _PLAIN_HEADERS - {_RAW_RESPONSE_HEADER}:
                del request.headers[name]
        request.headers.update(self._headers)


class Anthropic(Provider):
    """Anthropic itself, Bankr's gateway, or any other server with that format."""

    _format = AnthropicMessage

    def __init__(self, settings: BrainSettings) -> None:
        super().__init__(settings)
        import anthropic

        if settings.provider == "bankr" or not settings.at_own_address:
            # Gateways were written against the older version of the API, and its header for the key.
            self._headers["anthropic-version"] = "2023-06-01"
            if self._key:
                self._headers["x-api-key"] = self._key
        self._sdk_error = anthropic.APIError
        self._messages = anthropic.Anthropic(
            api_key=self._key or _NO_KEY,
            base_url=settings.address.removesuffix("/v1"),
            max_retries=0,
            http_client=self._http,
        ).messages.with_streaming_response

    def _open(self, prompt: Prompt, timeout_seconds: float) -> AbstractContextManager[_Body]:
        return self._messages.create(
            model=self._model,
            max_tokens=self._settings.max_tokens,
            system=prompt.system,
            messages=[{"role": "user", "content": prompt.user}],
            timeout=timeout_seconds,
        )


class OpenAI(Provider):
    """OpenAI itself, or any compatible server."""

    _format = ChatCompletion

    def __init__(self, settings: BrainSettings) -> None:
        super().__init__(settings)
        import openai

        self._sdk_error = openai.APIError
        self._completions = openai.OpenAI(
            api_key=self._key or _NO_KEY, base_url=settings.address, max_retries=0, http_client=self._http
        ).chat.completions.with_streaming_response
        # OpenAI's newer models refuse the old name, and many compatible servers know no other.
        name = "max_completion_tokens" if settings.at_own_address else "max_tokens"
        self._limit: dict[str, Any] = {name: settings.max_tokens}

    def _open(self, prompt: Prompt, timeout_seconds: float) -> AbstractContextManager[_Body]:
        return self._completions.create(
            model=self._model,
            messages=[{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}],
            timeout=timeout_seconds,
            **self._limit,
        )


def _read_key(settings: BrainSettings) -> str | None:
    """A personal key goes only to the provider that issued it."""
    if settings.api_key_env:
        variable = settings.api_key_env
    elif settings.provider == "bankr":
        use_wallet_key = os.environ.get("BANKR_API_KEY") and not os.environ.get("BANKR_LLM_KEY")
        variable = "BANKR_API_KEY" if use_wallet_key else "BANKR_LLM_KEY"
    elif settings.at_own_address:
        variable = f"{settings.provider.upper()}_API_KEY"
    else:
        return None
    key = read_secret(variable, f"the API key for {settings.address}")
    if not (key.isascii() and key.isprintable()):
        raise MettleError(f"the key in {variable} has a line break or another character that no key has")
    return key
