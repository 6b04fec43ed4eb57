"""The `[market]` table."""

from datetime import date
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, HttpUrl, model_validator

from agent.settings.base import EnvName, Section, spelt

MAX_ASSETS = 15
MAX_BASKET = 8
COINGECKO_IDS = {"BTC": "bitcoin", "ETH": "ethereum", "SOL": "solana", "MNT": "mantle"}


def _base_url(text: str) -> str:
    try:
        return str(HttpUrl(text)).rstrip("/")
    except ValueError:
        raise ValueError("this must be a URL that starts with https:// or http://") from None


_CoinGeckoId = Annotated[str, spelt("[a-z0-9][a-z0-9-]{0,99}", "an id is in lower case, like bitcoin-cash")]
Symbol = Annotated[str, spelt("[A-Za-z0-9]{1,16}", "a symbol is 1 to 16 letters and digits")]
Coin = Annotated[Symbol, AfterValidator(str.upper)]
"""A ticker that has a public price in dollars, such as BTC."""
Coins = Annotated[tuple[Coin, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
BaseUrl = Annotated[str, AfterValidator(_base_url)]


class AssetSettings(Section):
    """What agents can hold: one coin's price, a basket of coins, or a modelled yield line."""

    symbol: Symbol
    follows: Coins = Field(default=(), max_length=MAX_BASKET)
    yield_bps: int | None = Field(default=None, ge=0, le=2_000)
    """Simple interest a year."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.follows) == (self.yield_bps is not None):
            raise ValueError('an asset needs either follows, like follows = "BTC", or yield_bps')
        if len(set(self.follows)) < len(self.follows):
            raise ValueError("a basket names each coin once")
        if self.symbol.upper() == "CASH":
            raise ValueError("CASH means holding nothing, so no asset can have that symbol")
        return self


DEFAULT_ASSETS = (
    AssetSettings(symbol="mETH", follows=("ETH",)),
    AssetSettings(symbol="fBTC", follows=("BTC",)),
    AssetSettings(symbol="MNT", follows=("MNT",)),
    AssetSettings(symbol="MI4", follows=("BTC", "ETH", "SOL")),
    AssetSettings(symbol="USDY", yield_bps=450),
)


class MarketSettings(Section):
    assets: tuple[AssetSettings, ...] = Field(default=DEFAULT_ASSETS, max_length=MAX_ASSETS)
    context: int = Field(default=24, ge=4, le=200)
    """How many closes a brain sees."""
    planted_trends: bool = True
    start: date | None = None
    end: date | None = None
    """The first and last UTC day of a replay."""
    bybit_url: BaseUrl = "https://api.bybit.com"
    coingecko_url: BaseUrl = "https://api.coingecko.com/api/v3"
    coingecko_key_env: EnvName | None = None
    coingecko_calls_per_minute: int | None = Field(default=None, ge=1, le=10_000)
    """By default, what CoinGecko allows with no key or with a Demo key."""
    coingecko_ids: dict[Coin, _CoinGeckoId] = Field(default={})
    """Added to `COINGECKO_IDS`."""

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        if len({asset.symbol.upper() for asset in self.assets}) < len(self.assets):
            raise ValueError("two assets have the same symbol, letter case aside")
        if not self.coins:
            raise ValueError("at least one asset must follow a coin")
        if self.start and self.end and self.start > self.end:
            raise ValueError("start is after end")
        return self

    @property
    def coins(self) -> tuple[str, ...]:
        """Every coin that an asset follows, once."""
        return tuple(dict.fromkeys(coin for asset in self.assets for coin in asset.follows))

    def coingecko_id(self, coin: str) -> str | None:
        return self.coingecko_ids.get(coin) or COINGECKO_IDS.get(coin)
