"""Reaches a node by its URL, which may hold an API key and is therefore never shown whole."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import requests
from web3 import HTTPProvider
from web3.types import RPCEndpoint

from agent.chain.endpoint import Endpoint, SlowError, UnavailableError, UnfitError
from agent.text import keep_secret

_SHORTEST_KEY = 16


def hosted_endpoint(url: str, timeout_seconds: float) -> Endpoint:
    parts = urlsplit(url)
    # A host may quote the key by itself in an error.
    for piece in (*parts.path.split("/"), *(value for _, value in parse_qsl(parts.query)), parts.password or ""):
        if len(piece) >= _SHORTEST_KEY:
            keep_secret(piece)
    session = requests.Session()
    session.trust_env = parts.hostname not in ("127.0.0.1", "localhost", "::1")  # No proxy can reach our loopback.
    provider = HTTPProvider(url, {"timeout": timeout_seconds}, session, exception_retry_configuration=None)

    def post(method: str, params: Sequence[Any]) -> object:
        # The library's errors quote the URL, so none is chained.
        try:
            return provider.make_request(RPCEndpoint(method), params)
        except requests.HTTPError as error:
            assert error.response is not None
            return _read_failure(error.response)
        except requests.Timeout:
            raise SlowError(f"no answer in {timeout_seconds:g} s") from None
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
    if status in (408, 504):
        raise SlowError(f"HTTP {status}") from None
    if status == 429 or status >= 500:
        wait = response.headers.get("Retry-After", "")
        raise UnavailableError(f"HTTP {status}", float(wait) if wait.isdecimal() else 0) from None
    if status in (401, 402, 403, 404, 405):
        raise UnfitError(f"HTTP {status}; check the URL and its API key") from None
    try:
        reply = response.json()
    except ValueError:
        reply = None
    is_refusal = isinstance(reply, dict) and isinstance(reply.get("error"), dict)
    return reply if is_refusal else {"error": {"message": f"HTTP {status}"}}
