"""CoinGecko's price samples, in dollars, within its rate limit."""

import threading
from collections import deque
from collections.abc import Iterator, Mapping
from math import ceil
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np
from pydantic import BaseModel

from agent.errors import MettleError
from agent.market.base import NoPriceError
from agent.market.feed import Clock, Endpoint, Milliseconds, Quote, RateLimitError
from agent.market.history import mark_problem
from agent.market.series import Series, tidy
from agent.settings.market import MarketSettings
from agent.text import read_secret
from agent.units import DAY, HOUR, MINUTE

KEYLESS_CALLS_A_MINUTE, KEYED_CALLS_A_MINUTE = 5, 30
FINEST_BAR = 5 * MINUTE
"""The spacing of the last day's samples. Older ones are hourly."""
REFRESH_SECONDS = 30
"""CoinGecko repeats its answer for this long."""
HOURLY_PAGE = 89 * DAY
FREE_HISTORY = 364 * DAY


class _Reply(BaseModel):
    prices: list[tuple[Milliseconds, Quote]]


class _Chart(NamedTuple):
    asked: object
    fetched_at: float
    series: Series


class CoinGecko:
    name = "CoinGecko"

    def __init__(self, settings: MarketSettings, now: Clock) -> None:
        self._settings, self._now = settings, now
        self._pro = urlsplit(settings.coingecko_url).netloc.startswith("pro-api.")
        headers = {}
        if settings.coingecko_key_env:
            key = read_secret(settings.coingecko_key_env, "a CoinGecko API key")
            if not (key.isascii() and key.isprintable()):
                raise MettleError(f"{settings.coingecko_key_env} holds characters that no CoinGecko key has")
            headers["x-cg-pro-api-key" if self._pro else "x-cg-demo-api-key"] = key
        self._endpoint = Endpoint(settings.coingecko_url, now, headers)
        allowed = settings.coingecko_calls_per_minute or (KEYED_CALLS_A_MINUTE if headers else KEYLESS_CALLS_A_MINUTE)
        self._calls = deque([float("-inf")] * allowed, maxlen=allowed)
        self._lock = threading.Lock()
        # For each coin, its last chart of each number of days; 0 stands for a range in the past.
        self._charts: dict[tuple[str, int], _Chart] = {}

    def context(self, coin: str, cutoff: int, bar_seconds: int, count: int) -> Series:
        bar_seconds = max(bar_seconds, FINEST_BAR)
        if (count + 2) * bar_seconds > DAY:
            bar_seconds = HOUR
        days = ceil((count + 2) * bar_seconds / DAY)
        chart = self._charts.get((coin, days))
        if chart is None or self._now() - chart.fetched_at >= MINUTE:
            chart = self._fetch(coin, days, {"days": days})
        return chart.series.thinned(bar_seconds)

    def around(self, coin: str, time: int, tolerance: int) -> Series:
        days = 1 if self._now() - time < DAY - HOUR else 0
        query = {"days": 1} if days else {"from": time - 6 * HOUR, "to": time + HOUR}
        chart = self._charts.get((coin, days))
        if chart is not None and chart.asked == query:
            unchanged = chart.fetched_at >= time and self._now() - chart.fetched_at < REFRESH_SECONDS
            if unchanged or mark_problem(coin, chart.series, time, tolerance) is None:
                return chart.series
        return self._fetch(coin, days, query).series

    def history(self, coin: str, start: int, end: int, bar_seconds: int) -> Iterator[Series]:
        if bar_seconds < HOUR:
            raise NoPriceError("its history has nothing finer than 1h")
        if not self._pro:
            start = max(start, int(self._now()) - FREE_HISTORY)
        for page_end in range(end, start, -HOURLY_PAGE):
            query = {"from": max(start, page_end - HOURLY_PAGE), "to": page_end}
            yield self._fetch(coin, 0, query).series

    def _fetch(self, coin: str, days: int, query: Mapping[str, int]) -> _Chart:
        coin_id = self._settings.coingecko_id(coin)
        if coin_id is None:
            raise NoPriceError(f"{coin} has no id; add it to market.coingecko_ids")
        self._endpoint.check_awake()
        self._spend_call()
        path = f"/coins/{coin_id}/market_chart{'' if days else '/range'}"
        reply = self._endpoint.fetch(path, {"vs_currency": "usd", **query}, _Reply)
        times, prices = np.array(reply.prices).reshape(-1, 2).T
        series = tidy(times.astype(np.int64) // 1_000, prices, FINEST_BAR if days == 1 else HOUR)
        now = self._now()
        chart = self._charts[coin, days] = _Chart(query, now, series.take(series.known_at <= now))
        return chart

    def _spend_call(self) -> None:
        with self._lock:
            now = self._now()
            if (wait := self._calls[0] + MINUTE - now) > 0:
                raise RateLimitError(f"its {len(self._calls)} calls a minute are spent; next try in {wait:.0f}s", wait)
            self._calls.append(now)
