"""The `[network]` table."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from agent.errors import MettleError
from agent.settings.base import Duration, EnvName, Section
from agent.text import keep_secret, read_secret
from agent.units import WAD

LOCAL = "local"
LOCAL_CHAIN_ID = 31337
GWEI = 10**9


class Network(NamedTuple):
    chain_id: int
    rpc_url: str
    explorer_url: str
    confirmations: int
    max_fee_gwei: int
    low_balance: Decimal


# Both wait about ten seconds. Mantle's gas coin is worth far less than ether, so its amounts are larger.
NETWORKS = {
    "mantle-sepolia": Network(
        5003, "https://rpc.sepolia.mantle.xyz", "https://sepolia.mantlescan.xyz", 5, 500, Decimal(5)
    ),
    "base-sepolia": Network(84532, "https://sepolia.base.org", "https://sepolia.basescan.org", 50, 5, Decimal("0.005")),
}
_OTHER_NETWORK = Network(0, "", "", 6, 100, Decimal("0.05"))
_NAMES = (LOCAL, *NETWORKS)


class Policy(NamedTuple):
    """How to treat one chain: the settings, with that chain's defaults filled in."""

    confirmations: int
    max_fee_wei: int
    stuck_seconds: float
    low_balance_wei: int


def _name(value: str) -> str:
    if value not in _NAMES:
        raise ValueError(f"a network's name is one of {', '.join(_NAMES)}; RPC URLs go in rpc_urls")
    return value


def _url(value: str) -> str:
    try:
        parts = urlsplit(value)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("an RPC URL looks like https://host/path")
    return keep_secret(value) if parts.path.strip("/") or parts.query or parts.username else value


def _split(values: Sequence[str]) -> list[str]:
    return " ".join(values).replace(",", " ").split()


class NetworkSettings(Section):
    name: Annotated[str, AfterValidator(_name)] = LOCAL
    rpc_urls: tuple[Annotated[str, AfterValidator(_url)], ...] = Field((), exclude=True, repr=False)
    """They often hold an API key, so they are never dumped."""
    rpc_urls_env: EnvName | None = None
    deployment: Path = Path("deployed.json")
    confirmations: int | None = Field(None, ge=0, le=10_000)
    """None, here and below, means the chain's default: see `policy`."""
    max_fee_gwei: Decimal | None = Field(None, gt=0, le=10**9)
    low_balance: Decimal | None = Field(None, ge=0, le=10**12)
    """In the chain's gas coin."""
    stuck_after: Annotated[Duration, Field(gt=0)] = 30

    @property
    def is_local(self) -> bool:
        """Whether this is the chain that Mettle starts itself."""
        return self.name == LOCAL and not self.rpc_urls and self.rpc_urls_env is None

    @property
    def label(self) -> str:
        return self.name if self.is_local or self.name in NETWORKS else "rpc"

    @property
    def chain_id(self) -> int | None:
        """The id that the node must have; None when only URLs were given."""
        if self.name in NETWORKS:
            return NETWORKS[self.name].chain_id
        return LOCAL_CHAIN_ID if self.is_local else None

    @property
    def explorer_url(self) -> str | None:
        return NETWORKS[self.name].explorer_url if self.name in NETWORKS else None

    def urls(self) -> list[str]:
        """The endpoints, in order of preference. A network's public one is used only when none is given."""
        urls = list(self.rpc_urls)
        if self.rpc_urls_env is not None:
            try:
                urls += map(_url, _split([read_secret(self.rpc_urls_env, "RPC URLs, separated by commas")]))
            except ValueError as error:
                raise MettleError(f"{self.rpc_urls_env}: {error}") from None
        if not urls and self.name in NETWORKS:
            return [NETWORKS[self.name].rpc_url]
        return list(dict.fromkeys(urls))

    def policy(self, chain_id: int) -> Policy:
        usual = next((network for network in NETWORKS.values() if network.chain_id == chain_id), _OTHER_NETWORK)
        # A development chain mines only when it is sent something, so a wait for more blocks would never end.
        confirmations = 0 if chain_id == LOCAL_CHAIN_ID else usual.confirmations
        return Policy(
            confirmations=confirmations if self.confirmations is None else self.confirmations,
            max_fee_wei=int((self.max_fee_gwei or usual.max_fee_gwei) * GWEI),
            stuck_seconds=self.stuck_after,
            low_balance_wei=int((usual.low_balance if self.low_balance is None else self.low_balance) * WAD),
        )

    def with_flag(self, values: Sequence[str]) -> Self:
        """Apply `--network`: a name, RPC URLs, or both. The URLs in the file are kept only for the network it names."""
        words = _split(values)
        names = [word for word in words if word in _NAMES]
        try:
            urls = tuple(_url(word) for word in words if word not in _NAMES)
        except ValueError:
            raise MettleError(f"--network takes {', '.join(_NAMES)} or RPC URLs like https://host/path") from None
        if len(names) > 1 or (urls and LOCAL in names):
            raise MettleError("--network takes one network: a name, RPC URLs, or a public network's name and its URLs")
        name = names[0] if names else self.name
        if not words or (not urls and name == self.name != LOCAL):
            return self
        return self.model_copy(update={"name": name, "rpc_urls": urls, "rpc_urls_env": None})
