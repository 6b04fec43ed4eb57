"""A model behind an agent's budget: each call is afforded first, then charged and recorded."""

import hashlib
import json
import logging
import threading
import time
from collections.abc import Callable
from decimal import Decimal

from agent.brain.answer import describe
from agent.brain.base import Prompt
from agent.brain.calls import CallLog
from agent.brain.reply import MAX_REPLY_CHARS
from agent.brain.wire import Outcome, Usage
from agent.decision import ModelCall, Status
from agent.settings.brain import BrainSettings
from agent.text import printable, redact, tidy

logger = logging.getLogger(__name__)

_BYTES_PER_TOKEN = 2
"""Fewer than in any usual text, so that estimates run high."""


class MeteredModel:
    """Safe to share between threads. A call starts only if the budgets can bear its longest possible reply."""

    def __init__(
        self,
        settings: BrainSettings,
        send: Callable[[Prompt, float], Outcome],
        log: CallLog,
        *,
        reuse: bool,
        wall_clock: Callable[[], float] = time.time,
    ) -> None:
        self.name = settings.model or ""
        self._settings, self._send, self._log, self._reuse, self._wall_clock = settings, send, log, reuse, wall_clock
        self._lock = threading.Lock()
        self._reserved_usd = Decimal(0)
        self._out_of_credit = ""

    def ask(self, prompt: Prompt, *, now: int, timeout_seconds: float) -> ModelCall:
        prompt = Prompt(*map(_storable, prompt))
        text = f"{prompt.system}\n\n{prompt.user}"
        blank = ModelCall(self.name, text, f"0x{_digest(text)}", "", Status.DECIDED)
        try:
            return self._ask(prompt, blank, now, timeout_seconds)
        except Exception as error:
            cause = tidy(describe(error))
            logger.error("a call to %s could not be made or recorded: %s", self.name, cause)
            return blank._replace(status=Status.BRAIN_ERROR, error=cause)

    def _ask(self, prompt: Prompt, blank: ModelCall, now: int, timeout_seconds: float) -> ModelCall:
        settings = self._settings
        reply_key = _digest(json.dumps([settings.provider, settings.address, self.name, settings.max_tokens, *prompt]))
        most_usd = settings.cost_usd(estimate_tokens(blank.prompt), settings.max_tokens)
        with self._lock:
            stored = self._log.find(reply_key) if self._reuse else None
            # The total binds stored replies too, so that a repeated replay stops where the first one did.
            if cause := self._over_total(most_usd) or ("" if stored else self._cannot_spend(most_usd)):
                return blank._replace(status=Status.BUDGET_SPENT, error=cause)
            if stored:
                return self._record(stored._replace(reused=True), reply_key, now)
            if timeout_seconds <= 0:
                return blank._replace(status=Status.TIMED_OUT, error="no time was left to ask the model")
            self._reserved_usd += most_usd
        try:
            outcome = self._send(prompt, timeout_seconds)
        except Exception as error:
            outcome = Outcome(Status.PROVIDER_ERROR, describe(error))
        call = self._priced(blank, outcome)
        with self._lock:
            self._reserved_usd -= most_usd
            if call.status is Status.BUDGET_SPENT:
                self._out_of_credit = call.error
            return self._record(call, reply_key if outcome.answered else "", now)

    def _record(self, call: ModelCall, reply_key: str, now: int) -> ModelCall:
        self._log.record(call, reply_key=reply_key, at=now, wall_at=int(self._wall_clock()))
        return call

    def _over_total(self, most_usd: Decimal) -> str:
        budget, charged = self._settings.budget_usd, self._log.charged_usd
        if budget is not None and charged + self._reserved_usd + most_usd > budget:
            return _unaffordable("budget_usd", budget, charged, most_usd)
        return ""

    def _cannot_spend(self, most_usd: Decimal) -> str:
        budget, spent = self._settings.daily_budget_usd, self._log.spent_on_day_usd(int(self._wall_clock()))
        if spent + self._reserved_usd + most_usd > budget:
            return _unaffordable("daily_budget_usd", budget, spent, most_usd)
        return self._out_of_credit

    def _priced(self, blank: ModelCall, outcome: Outcome) -> ModelCall:
        usage = outcome.usage or Usage.model_validate({})
        input_tokens, output_tokens = usage.input_tokens, usage.output_tokens
        if outcome.answered and not (input_tokens or output_tokens):
            input_tokens = output_tokens = None  # Some servers report zeros in place of counting.
        if input_tokens is None:
            input_tokens = estimate_tokens(blank.prompt)
        if output_tokens is None:
            # A provider goes on writing, and billing, after its caller has hung up.
            longest = self._settings.max_tokens
            output_tokens = min(estimate_tokens(outcome.text), longest) if outcome.text else longest
        input_tokens += (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
        status, error, reply = outcome.status, outcome.error, _storable(outcome.text[: 2 * MAX_REPLY_CHARS])
        if len(reply) > MAX_REPLY_CHARS and status is Status.DECIDED:
            status, error = Status.OVERSIZED, f"the reply is over {MAX_REPLY_CHARS:,} characters"
        return blank._replace(
            reply=reply[:MAX_REPLY_CHARS],
            status=status,
            error=tidy(error),
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cost_usd=usage.cost_usd or self._settings.cost_usd(input_tokens, output_tokens),
        )


def estimate_tokens(text: str) -> int:
    return len(text.encode()) // _BYTES_PER_TOKEN + 1


def _storable(text: str) -> str:
    return printable(redact(text.replace("\r\n", "\n")))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _unaffordable(setting: str, budget: Decimal, used: Decimal, most: Decimal) -> str:
    return f"not calling the model: ${used:.4f} of {setting} = {budget} is used, and a call can cost ${most:.4f}"
