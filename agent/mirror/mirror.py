"""Follows an agent round by round, in a thread of its own, and sends each order at most once."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from agent.decision import Legs
from agent.errors import MettleError
from agent.ledger import Prices
from agent.mirror.bankr import Bankr, Outcome
from agent.mirror.wallet import Order, State, Wallet
from agent.settings.mirror import MirrorSettings
from agent.store.orders import StoredOrders
from agent.text import one_line, redact
from agent.units import DAY, MINUTE, PRICE_SCALE, Mode

log = logging.getLogger(__name__)

POLL_SECONDS = 2
RETRY_SECONDS = 10 * MINUTE
"""How long an asset rests after a failed order, so that a lasting fault does not eat the day's quota."""
MAX_NOTE_CHARS = 500
_COUNTED = (State.SENDING, State.SUBMITTED, State.FILLED, State.FAILED, State.UNKNOWN)
_LEVELS = {State.FAILED: logging.ERROR, State.RATE_LIMITED: logging.WARNING, State.UNKNOWN: logging.CRITICAL}


class Mirror:
    """A dry run, which needs no key and sends nothing, unless `settings.real_money` is on."""

    def __init__(self, settings: MirrorSettings, orders: StoredOrders, mode: Mode, max_leg_bps: int) -> None:
        if settings.real_money and mode is not Mode.LIVE:
            raise MettleError(f"{orders.agent}: mirror.real_money needs live prices (--live), and these are {mode}")
        self._settings, self._orders, self._max_leg_bps = settings, orders, max_leg_bps
        self._bankr = Bankr(settings, orders.agent) if settings.real_money else None
        self._worker = ThreadPoolExecutor(1, "mirror")
        self._stopped = threading.Event()
        self._newest_round = 0

    def follow(self, round_: int, legs: Legs, prices: Prices) -> None:
        """Move the wallet to the legs that are held in the round in progress. Returns at once, and never raises."""
        if not self._stopped.is_set():
            self._newest_round = max(self._newest_round, round_)
            self._worker.submit(self._follow, round_, legs, dict(prices))

    def close(self) -> None:
        """Wait for the orders of the last round that was followed. If the wait is interrupted, send no more."""
        try:
            self._worker.shutdown()
        finally:
            self._stopped.set()
        if self._bankr:
            self._bankr.close()

    def _follow(self, round_: int, legs: Legs, prices: Prices) -> None:
        try:
            # Read anew each time, so that the mirror never acts on anything that was not saved.
            saved = self._orders.wallet()
            wallet = Wallet.model_validate(saved) if saved else Wallet(cash_usd=self._settings.cap_usd)
            if self._bankr:
                self._recover(self._bankr, wallet)
            if round_ >= wallet.round:
                self._rebalance(wallet, round_, legs, prices)
        except Exception as error:
            log.critical("%s: the mirror broke in round %d: %r", self._orders.agent, round_, error, exc_info=True)

    def _recover(self, bankr: Bankr, wallet: Wallet) -> None:
        """Learn what can be learned of the orders that an earlier round or run left open."""
        for order in [holding.open_order for holding in wallet.holdings.values() if holding.open_order]:
            if order.state is State.SENDING:
                self._record(wallet, order, Outcome(State.UNKNOWN, "the program stopped while it was being sent"))
            elif order.job_id and order.state is State.SUBMITTED:
                self._record(wallet, order, self._await(bankr, order.job_id, order.wall_at))
            elif order.job_id and (outcome := bankr.check(order.job_id)).state is not State.SUBMITTED:
                self._record(wallet, order, outcome)

    def _rebalance(self, wallet: Wallet, round_: int, legs: Legs, prices: Prices) -> None:
        settings = self._settings
        copied = settings.tokens or prices
        sizes_bps = {asset: min(size_bps, self._max_leg_bps) for asset, size_bps in legs if asset in copied}
        for asset in wallet.changes(round_, sizes_bps, int(time.time())):
            now = int(time.time())
            overtaken = self._bankr is not None and round_ < self._newest_round
            if overtaken or now < wallet.paused_until or self._stopped.is_set():
                return
            price, size_bps = Decimal(prices[asset]) / PRICE_SCALE, sizes_bps.get(asset, 0)
            order = wallet.plan(round_, asset, size_bps, price, settings.cap_usd, settings.slippage_bps, now)
            if order is None:
                log.info("%s: the mirror's change of %s in round %d is too small", self._orders.agent, asset, round_)
            elif self._bankr is None:
                wallet.open(order)
                self._record(wallet, order, Outcome(State.DRY_RUN, "nothing was sent", received=order.worth))
            elif self._within_quota(wallet, order):
                self._send(self._bankr, wallet, order)

    def _within_quota(self, wallet: Wallet, order: Order) -> bool:
        """Enough of the quota is always kept to close every leg."""
        held = {asset for asset, holding in wallet.holdings.items() if holding.size_bps}
        needed = 1 + len(held | {order.asset}) if order.size_bps else 1
        used = self._orders.count_since(order.wall_at - DAY, _COUNTED)
        if used + needed <= self._settings.daily_orders:
            return True
        log.warning(
            "%s: the mirror did not %s %s: its daily quota is used", self._orders.agent, order.side, order.asset
        )
        return False

    def _send(self, bankr: Bankr, wallet: Wallet, order: Order) -> None:
        wallet.open(order)
        self._orders.save(order.row(), wallet.model_dump(mode="json"))
        self._record(wallet, order, bankr.send(order))
        if order.job_id:
            self._record(wallet, order, self._await(bankr, order.job_id, time.time()))

    def _await(self, bankr: Bankr, job_id: str, since: float) -> Outcome:
        deadline = since + self._settings.timeout
        while (outcome := bankr.check(job_id)).state is State.SUBMITTED:
            left = deadline - time.time()
            if left <= 0:
                return bankr.cancel(job_id)
            if self._stopped.wait(min(max(POLL_SECONDS, outcome.retry_at - time.time()), left)):
                break
        return outcome

    def _record(self, wallet: Wallet, order: Order, outcome: Outcome) -> None:
        order.state, order.job_id = outcome.state, outcome.job_id
        order.note = one_line(redact(outcome.note))[:MAX_NOTE_CHARS]
        if order.state in (State.FILLED, State.DRY_RUN):
            wallet.fill(order, outcome.received or order.least)
        elif order.state is State.FAILED:
            wallet.release(order, int(time.time()) + RETRY_SECONDS)
        elif order.state is State.RATE_LIMITED:
            wallet.release(order, 0)
            wallet.paused_until = outcome.retry_at
        advice = "; check the wallet, as the asset is not traded meanwhile" if order.state is State.UNKNOWN else ""
        what = f"{order.side} {order.asset} in round {order.round}"
        level = _LEVELS.get(order.state, logging.INFO)
        log.log(
            level, "%s: the mirror's order to %s is %s: %s%s", self._orders.agent, what, order.state, order.note, advice
        )
        self._orders.save(order.row(), wallet.model_dump(mode="json"))
