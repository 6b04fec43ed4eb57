"""One JSON-RPC endpoint: a single attempt at a request, with its failure sorted into temporary or final."""

from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import requests
from pydantic import BaseModel, ValidationError
from web3 import HTTPProvider
from web3.types import RPCEndpoint

from agent.chain.errors import RefusedError
from agent.text import keep_secret, one_line, redact

Transport = Callable[[str, Sequence[Any]], object]
"""Takes a method and its parameters, and gives the JSON-RPC reply."""

_TEMPORARY = (
    *("rate limit", "request limit", "rate exceeded", "too many requests", "capacity", "try again", "busy"),
    *("timeout", "timed out", "unavailable", "internal error", "no backend", "indexing is in progress"),
    # A node behind the same URL that has not got the block yet:
    *("header not found", "unknown block", "block not found", "blockoutofrange", "beyond current head"),
)
_LONGEST_REASON = 200
_SHORTEST_KEY = 12


class UnavailableError(Exception):
    """This endpoint failed this time; another, or a later attempt, may not."""

    def __init__(self, cause: str, retry_after_seconds: float = 0) -> None:
        super().__init__(cause)
        self.retry_after_seconds = retry_after_seconds


class UnfitError(UnavailableError):
    """This endpoint is set up wrongly, so waiting for it is of no use."""


class _Fault(BaseModel):
    code: int = 0
    message: str = ""
    data: Any = None


class _Reply(BaseModel):
    result: Any = None
    error: _Fault | None = None


class Endpoint:
    def __init__(self, label: str, transport: Transport) -> None:
        self.label = label
        self.chain_id: int | None = None
        self.height = 0
        """The newest block that it has shown us."""
        self._transport = transport

    def ask(self, method: str, *params: Any) -> Any:
        try:
            reply = _Reply.model_validate(self._transport(method, params))
        except ValidationError:
            raise UnavailableError("its answer is not JSON-RPC") from None
        if reply.error is None:
            if "result" not in reply.model_fields_set:
                raise UnavailableError("its answer is not JSON-RPC")
            return reply.result
        reason = one_line(redact(reply.error.message))[:_LONGEST_REASON]
        refusal = RefusedError(f"{self.label} refused {method}: {reason}", reason, reply.error.data)
        # A contract chooses the words of its own revert.
        if not refusal.says("revert") and (reply.error.code == 429 or refusal.says(*_TEMPORARY)):
            raise UnavailableError(reason)
        raise refusal


def http_endpoint(url: str, timeout_seconds: float) -> Endpoint:
    """Only the URL's host is ever shown: providers put API keys in the rest."""
    parts = urlsplit(url)
    for piece in (*parts.path.split("/"), *(value for _, value in parse_qsl(parts.query)), parts.password or ""):
        if len(piece) >= _SHORTEST_KEY:
            keep_secret(piece)
    session = requests.Session()
    session.trust_env = parts.hostname not in ("127.0.0.1", "localhost", "::1")  # No proxy can reach our loopback.
    options = {"timeout": timeout_seconds, "headers": {"Content-Type": "application/json"}}
    provider = HTTPProvider(url, options, session, exception_retry_configuration=None)

    def post(method: str, params: Sequence[Any]) -> object:
        # The library's errors quote the URL, so none is chained.
        try:
            return provider.make_request(RPCEndpoint(method), params)
        except requests.HTTPError as error:
            assert error.response is not None
            return _read_failure(error.response)
        except requests.Timeout:
            raise UnavailableError(f"no answer in {timeout_seconds:g} s") from None
        except requests.exceptions.SSLError:
            raise UnavailableError("the TLS connection failed") from None
        except requests.RequestException:
            raise UnavailableError("the connection failed") from None
        except (ValueError, RecursionError):
            raise UnavailableError("its answer is not JSON") from None

    return Endpoint(parts.netloc.rpartition("@")[2], post)


def _read_failure(response: requests.Response) -> object:
    """Some hosts send an ordinary JSON-RPC refusal with an HTTP error's status."""
    status = response.status_code
    if status in (408, 429) or status >= 500:
        wait = response.headers.get("Retry-After", "")
        raise UnavailableError(f"HTTP {status}", float(wait) if wait.isdecimal() else 0) from None
    if status in (401, 402, 403, 404, 405):
        raise UnfitError(f"HTTP {status}; check the URL and its API key") from None
    try:
        return response.json()
    except ValueError:
        return {"error": {"message": f"HTTP {status}"}}
