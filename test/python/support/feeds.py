"""Bybit and CoinGecko on loopback, with seeded prices for any time."""

import math
import random
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

from agent.settings.market import COINGECKO_IDS, MarketSettings
from support.http import Response, serve
from support.waiting import PATIENCE_SECONDS

HOUR, DAY = 3_600, 86_400
LEVELS = {"BTC": 60_000, "ETH": 3_000, "SOL": 150, "MNT": 0.8}
WAVES = ((7 * 60, 0.002), (47 * 60, 0.006), (9 * HOUR, 0.015), (5 * DAY, 0.05), (83 * DAY, 0.2))
"""The period and height of the waves that make up a price."""
BLOCKED = "The Amazon CloudFront distribution is configured to block access from your country"


@dataclass
class Service:
    """One feed's switches. Set them at any time."""

    url: str = ""
    status: int = 200
    """Answer every request with this HTTP status."""
    behind_seconds: int = 0
    """Serve nothing newer than this."""
    edit: object = None
    """Called with the coin and its rows, and returns the rows to send."""
    reply: Response | None = None
    """Sent in place of any prices."""
    requests: list = field(default_factory=list)


@dataclass
class Feeds:
    now: object
    seed: int
    sample_seconds: int
    bybit: Service = field(default_factory=Service)
    coingecko: Service = field(default_factory=Service)

    def price(self, coin, at):
        """Both feeds' price at an instant, and so the close of a candle that ends then."""
        phases = random.Random(f"{self.seed} {coin}")
        growth = sum(height * math.sin(math.tau * (at / period + phases.random())) for period, height in WAVES)
        return float(f"{LEVELS[coin] * math.exp(growth):.6g}")

    @property
    def config(self):
        """The keys of a `[market]` table that reads these feeds."""
        return {"bybit_url": self.bybit.url, "coingecko_url": self.coingecko.url, "coingecko_calls_per_minute": 500}

    @property
    def toml(self):
        return "[market]\n" + "".join(f"{key} = {value!r}\n" for key, value in self.config.items())

    def settings(self, **changes):
        return MarketSettings(**{**self.config, **changes})

    def answer_as_bybit(self, request):
        service, query = self.bybit, request.query
        service.requests.append(request)
        if service.reply or service.status != 200:
            return service.reply or Response(BLOCKED if service.status == 403 else "error", service.status)
        coin = query["symbol"].removesuffix("USDT")
        if request.path != "/v5/market/kline" or query.get("category") != "spot" or coin not in LEVELS:
            return Response({"retCode": 10001, "retMsg": "Not supported symbols", "result": {}})
        bar = DAY if query["interval"] == "D" else int(query["interval"]) * 60
        now = self.now() - service.behind_seconds
        newest = int(min(now, int(query.get("end", 10**15)) / 1_000)) // bar * bar
        rows = []
        for start in range(newest, newest - min(int(query.get("limit", 200)), 1_000) * bar, -bar):
            opening, close = self.price(coin, start), self.price(coin, min(start + bar, now))
            cells = (start * 1_000, opening, max(opening, close), min(opening, close), close, 10, 10 * close)
            rows.append([str(cell) for cell in cells])
        result = {"category": "spot", "symbol": query["symbol"], "list": _edited(service, coin, rows)}
        return Response({"retCode": 0, "retMsg": "OK", "result": result})

    def answer_as_coingecko(self, request):
        service, query = self.coingecko, request.query
        service.requests.append(request)
        if service.reply or service.status != 200:
            return service.reply or Response({"status": {"error_code": service.status}}, service.status)
        coin = {f"/api/v3/coins/{name}/market_chart": coin for coin, name in COINGECKO_IDS.items()}.get(
            request.path.removesuffix("/range")
        )
        if coin is None or query.get("vs_currency") != "usd":
            return Response({"error": "coin not found"}, 404)
        now = int(self.now()) - service.behind_seconds
        start = int(query["from"]) if "from" in query else now - int(query["days"]) * DAY
        end = min(int(query.get("to", now)), now)
        if start < now - 365 * DAY:
            return Response({"error": {"status": {"error_code": 10012}}}, 401)
        times = self._sample_times(start, end, last_day=query.get("days") == "1")
        if "days" in query:
            times.append(now)
        rows = _edited(service, coin, [[at * 1_000 + 331, self.price(coin, at)] for at in sorted(set(times))])
        return Response({"prices": rows, "market_caps": [], "total_volumes": []})

    def _sample_times(self, start, end, last_day):
        """Samples come 41 seconds late, as in CoinGecko's own example, except for daily ones."""
        step, late = (300, 41) if last_day else (HOUR, 41) if end - start <= 90 * DAY else (DAY, 0)
        times = list(range(start + (late - start) % step, end + 1, step))
        if last_day and self.sample_seconds < step:
            recent = end - HOUR
            times += range(recent + -recent % self.sample_seconds, end + 1, self.sample_seconds)
        return times


def _edited(service, coin, rows):
    return service.edit(coin, rows) if service.edit else rows


@contextmanager
def price_feeds(now=time.time, seed=1, sample_seconds=10):
    """Yield `Feeds`. `feeds.bybit.status = 403` blocks Bybit from then on.

    The real CoinGecko keeps a sample every 300 seconds, too few to mark 1-minute rounds after the fact. By default this
    one keeps more of the last hour, so that a test of the fallback need not wait for long rounds.
    """
    feeds = Feeds(now, seed, sample_seconds)
    with (
        serve(feeds.answer_as_bybit) as bybit,
        serve(feeds.answer_as_coingecko) as coingecko,
        patch("agent.market.feed.TIMEOUT_SECONDS", PATIENCE_SECONDS),
    ):
        feeds.bybit.url, feeds.coingecko.url = bybit, f"{coingecko}/api/v3"
        yield feeds
