"""Bankr's wallet and agent APIs. Each call says whether a trade happened, did not, or may have."""

import time
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

import httpx
from pydantic import BaseModel, Field, ValidationError

from agent.errors import MettleError
from agent.mirror.wallet import Order, State
from agent.settings.mirror import MirrorSettings
from agent.text import read_secret
from agent.units import DAY, MINUTE

CHAIN = "base"
REQUEST_SECONDS = 30
QUOTE_TOLERANCE = Decimal("0.1")
"""A quote further than this from the mark is for the wrong token, or in other units."""


class Outcome(NamedTuple):
    state: State
    note: str = ""
    job_id: str | None = None
    """Set while it is worth asking again."""
    received: Decimal | None = None
    retry_at: int = 0


class _Quote(BaseModel):
    min_buy_amount: Decimal = Field(alias="minBuyAmount")
    quote_id: str | None = Field(None, alias="quoteId")


class _Swap(BaseModel):
    success: bool
    hash: str | None = None
    received: Decimal | None = Field(None, alias="amountReceived")


class _Accepted(BaseModel):
    job_id: str = Field(alias="jobId", pattern=r"^[\w-]{1,200}$")


class _Job(BaseModel):
    status: str
    response: str | None = None
    error: str | None = None


class _Limit(BaseModel):
    reset_at_ms: int = Field(alias="resetAt")


_Body = TypeVar("_Body", bound=BaseModel)


class _NoAnswerError(Exception):
    """A request brought no usable answer. `outcome` is what that means if the request was a trade."""

    def __init__(self, state: State, note: str, retry_at: int = 0) -> None:
        self.outcome = Outcome(state, note, retry_at=retry_at)


class Bankr:
    def __init__(self, settings: MirrorSettings, agent: str) -> None:
        variable = settings.api_key_env or ""
        key = read_secret(variable, f"the Bankr API key of {agent}'s own wallet")
        if not (key.isascii() and key.isprintable()):
            raise MettleError(f"the environment variable {variable} holds characters that no API key has")
        self._settings = settings
        timeout = min(REQUEST_SECONDS, settings.timeout)
        self._client = httpx.Client(base_url=settings.base_url, headers={"X-API-Key": key}, timeout=timeout)

    def close(self) -> None:
        self._client.close()

    def send(self, order: Order) -> Outcome:
        """Send an order, once."""
        try:
            return self._swap(order) if self._settings.route == "swap" else self._prompt(order)
        except _NoAnswerError as error:
            return error.outcome

    def check(self, job_id: str) -> Outcome:
        """How a job stands. It is still `SUBMITTED` if Bankr does not say."""
        try:
            job = self._call(_Job, "GET", f"/agent/job/{job_id}")
        except _NoAnswerError as error:
            return error.outcome._replace(state=State.SUBMITTED, job_id=job_id)
        # `success` is true for a failed job as well, so only the status counts.
        if job.status == "completed":
            return Outcome(State.FILLED, f"job {job_id}: {job.response}")
        if job.status == "failed":
            return Outcome(State.FAILED, f"job {job_id} failed: {job.error}")
        if job.status == "cancelled":
            return Outcome(State.UNKNOWN, f"job {job_id} was cancelled, perhaps after it traded")
        return Outcome(State.SUBMITTED, f"job {job_id} is {job.status}", job_id)

    def cancel(self, job_id: str) -> Outcome:
        """Give up on a job. It may have traded, or may yet."""
        note = f"job {job_id} did not finish in time"
        try:
            self._request("POST", f"/agent/job/{job_id}/cancel")
        except _NoAnswerError as error:
            note += f", and cancelling it failed: {error.outcome.note}"
        return Outcome(State.UNKNOWN, note, job_id)

    def _pair(self, order: Order) -> tuple[str | None, str | None]:
        cash, token = self._settings.cash_token, self._settings.tokens[order.asset]
        return (cash, token) if order.side == "buy" else (token, cash)

    def _prompt(self, order: Order) -> Outcome:
        sold, bought = self._pair(order)
        prompt = (
            f"On Base, swap exactly {order.spend:f} of token {sold} for token {bought}, with at most "
            f"{self._settings.slippage_bps / 100:g}% slippage. Do not trade if that buys less than {order.least:f}. "
            "Make this one swap and nothing else."
        )
        return Outcome(
            State.SUBMITTED, job_id=self._call(_Accepted, "POST", "/agent/prompt", {"prompt": prompt}).job_id
        )

    def _swap(self, order: Order) -> Outcome:
        sold, bought = self._pair(order)
        terms = {
            "fromChain": CHAIN,
            "toChain": CHAIN,
            "fromToken": sold,
            "toToken": bought,
            "amount": f"{order.spend:f}",
            "slippageBps": self._settings.slippage_bps,
        }
        try:
            quote = self._call(_Quote, "POST", "/wallet/swap-quote", terms)
        except _NoAnswerError as error:
            limited = error.outcome.state is State.RATE_LIMITED
            return error.outcome if limited else Outcome(State.FAILED, f"no quote: {error.outcome.note}")
        if not _plausible(quote.min_buy_amount, order):
            return Outcome(State.FAILED, f"the quote offers {quote.min_buy_amount}, and the mark says {order.worth:f}")

        least = max(quote.min_buy_amount, order.least)
        terms |= {"minBuyAmount": f"{least:f}", "idempotencyKey": order.key}
        if quote.quote_id:
            terms["quoteId"] = quote.quote_id
        swap = self._call(_Swap, "POST", "/wallet/swap", terms, self._settings.timeout)
        if not swap.success:
            return Outcome(State.FAILED, f"transaction {swap.hash} reverted")
        received = swap.received if swap.received and _plausible(swap.received, order) else least
        return Outcome(State.FILLED, f"transaction {swap.hash}", received=received)

    def _call(self, body: type[_Body], method: str, path: str, json: Any = None, timeout: int | None = None) -> _Body:
        try:
            return body.model_validate_json(self._request(method, path, json, timeout).content)
        except ValidationError:
            raise _NoAnswerError(State.UNKNOWN, f"the answer to {path} was not understood") from None

    def _request(self, method: str, path: str, json: Any = None, timeout: int | None = None) -> httpx.Response:
        try:
            response = self._client.request(method, path, json=json, timeout=timeout or self._client.timeout)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise _NoAnswerError(State.FAILED, f"no connection: {error!r}") from None
        except httpx.HTTPError as error:
            raise _NoAnswerError(State.UNKNOWN, f"no answer: {error!r}") from None
        if response.is_success:
            return response
        note = f"HTTP {response.status_code}: {response.text}"
        if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
            raise _NoAnswerError(State.RATE_LIMITED, note, _retry_at(response))
        # 409 means that the order is still running, and any 5xx may come after the trade.
        refused = response.is_client_error and response.status_code not in (408, 409)
        raise _NoAnswerError(State.FAILED if refused else State.UNKNOWN, note)


def _plausible(amount: Decimal, order: Order) -> bool:
    return order.worth * (1 - QUOTE_TOLERANCE) <= amount <= order.worth * (1 + QUOTE_TOLERANCE)


def _retry_at(response: httpx.Response) -> int:
    """When a limit ends: Bankr's daily one says so itself, and the other lasts a minute."""
    now = int(time.time())
    try:
        reset_at = _Limit.model_validate_json(response.content).reset_at_ms // 1000 + 1
    except ValidationError:
        reset_at = now + MINUTE
    return min(reset_at, now + DAY)
