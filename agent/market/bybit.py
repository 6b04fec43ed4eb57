"""Bybit's v5 spot candles, against USDT."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from agent.market.base import NoPriceError
from agent.market.feed import REST_AFTER_429, Clock, Endpoint, Milliseconds, Quote
from agent.market.series import Series, tidy
from agent.settings.market import MarketSettings
from agent.text import one_line
from agent.units import DAY, MINUTE

PAGE = 1_000
FINAL_AFTER_SECONDS = 2
"""Bybit does not flag an unfinished candle, so one counts only this long after its end, in case our clock is fast."""
EARLIER_BARS = 4
"""What `Series.plausible` needs to judge a price."""
RATE_LIMITED = 10006


def _start_and_close(row: object) -> object:
    return row[0:5:4] if isinstance(row, list) else row


class _Candles(BaseModel):
    rows: list[Annotated[tuple[Milliseconds, Quote], BeforeValidator(_start_and_close)]] = Field([], alias="list")


class _Reply(BaseModel):
    code: int = Field(alias="retCode")
    message: str = Field("", alias="retMsg")
    result: _Candles | None = None


class Bybit:
    name = "Bybit"

    def __init__(self, settings: MarketSettings, now: Clock) -> None:
        self._endpoint, self._now = Endpoint(settings.bybit_url, now), now

    def context(self, coin: str, cutoff: int, bar_seconds: int, count: int) -> Series:
        return self._candles(coin, bar_seconds, cutoff, count + 2 * EARLIER_BARS)

    def around(self, coin: str, time: int, tolerance: int) -> Series:
        return self._candles(coin, MINUTE, time + tolerance, tolerance // MINUTE + 2 * EARLIER_BARS)

    def history(self, coin: str, start: int, end: int, bar_seconds: int) -> Iterator[Series]:
        while end >= start:
            page = self._candles(coin, bar_seconds, end, PAGE)
            page = page.take(page.known_at <= end)
            if not len(page.known_at):
                return
            yield page
            end = int(page.known_at[0]) - 1

    def _candles(self, coin: str, bar_seconds: int, until: int, count: int) -> Series:
        """The last candles that closed by `until`. No start is sent, so a feed that is behind shows by how much."""
        query: dict[str, str | int] = {
            "category": "spot",
            "symbol": f"{coin}USDT",
            "interval": "D" if bar_seconds == DAY else bar_seconds // MINUTE,
            "end": (until - bar_seconds) * 1_000,
            "limit": count,
        }
        final = self._now() - FINAL_AFTER_SECONDS
        reply = self._endpoint.fetch("/v5/market/kline", query, _Reply)
        if reply.code == RATE_LIMITED:
            raise self._endpoint.rest("too many requests", REST_AFTER_429, rate_limited=True)
        if reply.code or reply.result is None:
            raise NoPriceError(f"{coin}USDT: error {reply.code}, {one_line(reply.message[:100])}")
        starts, closes = np.array(reply.result.rows).reshape(-1, 2).T
        series = tidy(starts.astype(np.int64) // 1_000 + bar_seconds, closes, bar_seconds)
        return series.take(series.known_at <= final)
