"""One JSON-RPC endpoint: a single attempt at a request, with its failure sorted into temporary or final."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from agent.chain.errors import RefusedError
from agent.text import one_line, redact

Transport = Callable[[str, Sequence[Any]], object]
"""Takes a method and its parameters, and gives the JSON-RPC reply."""

_BEHIND = ("header not found", "unknown block", "block not found", "blockoutofrange", "beyond current head")
_TOO_WIDE = ("range", "results", "response size")
_SLOW = ("timeout", "timed out", "deadline exceeded")
_BUSY = (
    *("rate limit", "request limit", "rate exceeded", "too many requests", "capacity", "try again", "busy"),
    *("unavailable", "internal error", "no backend", "indexing is in progress"),
)
_LACKING = ("missing trie node", "pruned", "historical state", "unauthorized", "api key")
_NO_SUCH_METHOD, _OVER_LIMIT = -32601, -32005
_LONGEST_REASON = 200


class UnavailableError(Exception):
    """This endpoint failed this time; another, or a later attempt, may not."""

    def __init__(self, cause: str, retry_after_seconds: float = 0) -> None:
        super().__init__(cause)
        self.retry_after_seconds = retry_after_seconds


class SlowError(UnavailableError):
    """It ran out of time, which may be the request's fault."""


class UnfitError(UnavailableError):
    """This endpoint lacks what is needed, or is set up wrongly, so waiting for it is of no use."""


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
        raise _sort(method, reply.error.code, reason, refusal)


def _sort(method: str, code: int, reason: str, refusal: RefusedError) -> Exception:
    if refusal.says("revert"):  # First, since a contract chooses the words that follow.
        return refusal
    if refusal.says(*_BEHIND):
        return UnavailableError(reason)
    if code == _NO_SUCH_METHOD or refusal.says(*_LACKING):
        return UnfitError(reason)
    if method == "eth_getLogs" and refusal.says(*_TOO_WIDE):
        return refusal
    if refusal.says(*_SLOW):
        return SlowError(reason)
    if code == 429 or refusal.says(*_BUSY) or (code == _OVER_LIMIT and method != "eth_getLogs"):
        return UnavailableError(reason)
    return refusal
