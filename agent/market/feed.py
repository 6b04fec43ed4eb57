"""What the live feeds share: their interface, and an HTTP client that is quick to give up."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Protocol, TypeVar

import httpx
from pydantic import BaseModel, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from agent.market.base import NoPriceError
from agent.market.series import Series
from agent.text import one_line, redact

TIMEOUT_SECONDS = 4.0
MAX_REPLY_BYTES = 2**23
REST_AFTER_FAILURE = 10
REST_AFTER_429 = 60
REST_AFTER_403 = 600
"""Bybit bans an address for ten minutes, and refuses some countries for good."""

Reply = TypeVar("Reply", bound=BaseModel)
Clock = Callable[[], float]


def _or_nan(value: object, read: ValidatorFunctionWrapHandler) -> object:
    try:
        return float("nan") if isinstance(value, bool) else read(value)
    except ValidationError:
        return float("nan")


Quote = Annotated[float, WrapValidator(_or_nan)]
"""A price as a feed sent it. One that is not a number costs its own row, not the reply."""
Milliseconds = Annotated[int, Field(ge=0, lt=2**53)]


class RateLimitError(NoPriceError):
    """The same call can succeed after `wait_seconds`."""

    def __init__(self, message: str, wait_seconds: float) -> None:
        super().__init__(message)
        self.wait_seconds = wait_seconds


class Feed(Protocol):
    """Every method raises `NoPriceError`, and returns only prices that are final."""

    name: str

    def context(self, coin: str, cutoff: int, bar_seconds: int, count: int) -> Series:
        """At least `count` bars before `cutoff`, as near to `bar_seconds` long as the feed has them."""

    def around(self, coin: str, time: int, tolerance: int) -> Series:
        """The finest prices from a little before `time` until `tolerance` after it."""

    def history(self, coin: str, start: int, end: int, bar_seconds: int) -> Iterator[Series]:
        """Pages of prices known from `start` to `end`, the newest page first."""


class Endpoint:
    """One service. After a failure it is left alone for a while, so that a dead feed does not delay every round."""

    def __init__(self, base_url: str, now: Clock, headers: Mapping[str, str] | None = None) -> None:
        self._now = now
        self._client = httpx.Client(base_url=base_url, headers=headers, timeout=TIMEOUT_SECONDS)
        self._rest: tuple[float, str, bool] = (0, "", False)

    def check_awake(self) -> None:
        until, cause, rate_limited = self._rest
        if (wait := until - self._now()) > 0:
            message = f"{cause}; next try in {wait:.0f}s"
            raise RateLimitError(message, wait) if rate_limited else NoPriceError(message)

    def rest(self, cause: str, seconds: float, *, rate_limited: bool = False) -> NoPriceError:
        cause = one_line(redact(cause))
        self._rest = (self._now() + seconds, cause, rate_limited)
        return RateLimitError(cause, seconds) if rate_limited else NoPriceError(cause)

    def fetch(self, path: str, query: Mapping[str, str | int], reply: type[Reply]) -> Reply:
        self.check_awake()
        try:
            with self._client.stream("GET", path, params=query) as response:
                body = self._body(response)
        except httpx.HTTPError as error:
            raise self.rest(f"no answer ({str(error) or type(error).__name__})", REST_AFTER_FAILURE) from error
        status = response.status_code
        if status == httpx.codes.TOO_MANY_REQUESTS:
            asked = response.headers.get("retry-after", "")[:6]
            seconds = min(int(asked), REST_AFTER_403) if asked.isdecimal() else REST_AFTER_429
            raise self.rest("HTTP 429, too many requests", seconds, rate_limited=True)
        if status == httpx.codes.FORBIDDEN:
            raise self.rest("HTTP 403, this country or address is refused", REST_AFTER_403)
        if status != httpx.codes.OK:
            words = one_line(redact(body.decode(errors="replace")))[:160]
            raise self.rest(f"HTTP {status} {words}", REST_AFTER_FAILURE if response.is_server_error else 0)
        try:
            return reply.model_validate_json(body)
        except ValidationError as error:
            raise NoPriceError(f"the reply is not a list of prices ({error.errors()[0]['msg']})") from None

    def _body(self, response: httpx.Response) -> bytes:
        deadline, body = time.monotonic() + TIMEOUT_SECONDS, bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_REPLY_BYTES or time.monotonic() > deadline:
                raise self.rest("the reply is too long or too slow", REST_AFTER_FAILURE)
        return bytes(body)
