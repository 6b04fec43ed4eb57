"""An agent's `brain` table."""

from decimal import Decimal
from ipaddress import ip_address
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, HttpUrl, model_validator

from agent.settings.base import EnvName, Section, spelt

UNKNOWN_USD_PER_MILLION = (Decimal(15), Decimal(75))
"""Input and output prices for a paid model whose own were not given. High on purpose, so that budgets hold."""
_ADDRESSES = {
    "anthropic": "https://api.anthropic.com",
    "bankr": "https://llm.bankr.bot",
    "openai": "https://api.openai.com/v1",
}


def _base_url(text: str) -> str:
    try:
        url = HttpUrl(text)
    except ValueError:
        raise ValueError("write an address like http://127.0.0.1:8000/v1") from None
    if url.username or url.password or url.query or url.fragment:
        raise ValueError("the address must hold no login, key or query; name the key's variable in api_key_env")
    return str(url).rstrip("/")


_Usd = Annotated[Decimal, Field(ge=0, le=1_000_000)]
_ImportPath = Annotated[str, Field(max_length=200), spelt(r"\w+(\.\w+)*[:.]\w+", "write it like my_file:MyClass")]


class BrainSettings(Section):
    provider: Literal["rules", "anthropic", "bankr", "openai", "python"] = "rules"
    import_path: _ImportPath | None = None
    """A class of your own, as `package.module:Class`."""
    model: Annotated[str, spelt("[ -~]{1,200}", "a model's name is 1 to 200 ASCII characters")] | None = None
    base_url: Annotated[str, AfterValidator(_base_url)] | None = None
    api_key_env: EnvName | None = None
    max_tokens: int = Field(default=2_000, ge=16, le=20_000)
    """The longest reply, thinking included."""
    input_usd_per_million: _Usd | None = None
    output_usd_per_million: _Usd | None = None
    budget_usd: _Usd | None = None
    """The most that the agent may be charged in one battle or backtest."""
    daily_budget_usd: _Usd = Decimal(5)
    """The most that it may really spend in one UTC day."""

    @model_validator(mode="after")
    def _fits_the_provider(self) -> Self:
        given = {name for name, field in type(self).model_fields.items() if getattr(self, name) != field.default}
        if self.uses_model:
            needed, unused = {"model"}, given & {"import_path"}
        else:
            needed = {"import_path"} if self.provider == "python" else set()
            unused = given - needed - {"provider"}
        if missing := needed - given:
            raise ValueError(f'provider "{self.provider}" needs {min(missing)}')
        if unused:
            raise ValueError(f'provider "{self.provider}" does not use {min(unused)}; remove it or set provider')
        if (self.input_usd_per_million is None) != (self.output_usd_per_million is None):
            raise ValueError("give both input_usd_per_million and output_usd_per_million, or neither")
        return self

    @property
    def uses_model(self) -> bool:
        return self.provider in _ADDRESSES

    @property
    def address(self) -> str:
        return self.base_url or _ADDRESSES[self.provider]

    @property
    def at_own_address(self) -> bool:
        """Calls go to the provider itself, and not to some other server that speaks its format."""
        return self.address.removesuffix("/v1") == _ADDRESSES[self.provider].removesuffix("/v1")

    @property
    def on_loopback(self) -> bool:
        host = urlsplit(self.address).hostname or ""
        try:
            return ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    def cost_usd(self, input_tokens: int, output_tokens: int) -> Decimal:
        if self.input_usd_per_million is not None and self.output_usd_per_million is not None:
            input_price, output_price = self.input_usd_per_million, self.output_usd_per_million
        elif self.on_loopback:
            return Decimal(0)
        else:
            input_price, output_price = UNKNOWN_USD_PER_MILLION
        return (input_tokens * input_price + output_tokens * output_price) / 1_000_000
