"""An agent's `mirror` table."""

from decimal import Decimal
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StrictBool, model_validator

from agent.settings.base import Address, Duration, EnvName, Section
from agent.units import MINUTE

MAX_SLIPPAGE_BPS = 300


def _private(url: str) -> str:
    parts = urlsplit(url)
    local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "::1", "localhost")
    if not local and not (parts.scheme == "https" and parts.hostname):
        raise ValueError("the key travels with each request, so the URL must start with https://")
    return url


class MirrorSettings(Section):
    real_money: StrictBool = False
    """Off, the mirror only records what it would have sent."""
    cap_usd: Decimal = Field(default=Decimal(100), ge=1, le=1_000_000, decimal_places=2)
    """The book that legs are sized against, and the most that the mirror can ever take out of the wallet's cash."""
    slippage_bps: int = Field(default=100, ge=10, le=MAX_SLIPPAGE_BPS)
    route: Literal["swap", "prompt"] = "swap"
    daily_orders: int = Field(default=100, ge=2, le=100_000)
    """Orders in any 24 hours. Bankr allows 100 prompts, or 1,000 with Bankr Club."""
    timeout: Annotated[Duration, Field(ge=1, le=30 * MINUTE)] = 5 * MINUTE
    """How long to wait for an order's outcome."""
    cash_token: Address | None = None
    """A dollar stablecoin on Base."""
    tokens: dict[str, Address] = Field(default_factory=dict)
    """The token on Base that stands for each asset. An asset without one is not copied."""
    api_key_env: EnvName | None = None
    base_url: Annotated[str, AfterValidator(_private)] = "https://api.bankr.bot"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        missing = [name for name in ("api_key_env", "cash_token", "tokens") if not getattr(self, name)]
        if self.real_money and missing:
            raise ValueError(f"real_money needs {', '.join(missing)}")
        addresses = [address.lower() for address in (self.cash_token, *self.tokens.values()) if address]
        if len(set(addresses)) < len(addresses):
            raise ValueError("cash_token and each of tokens must have an address of its own")
        return self
