"""What the user asked to play: the settings, and where prices come from."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from agent.errors import MettleError
from agent.market.base import Market
from agent.settings.battle import BattleSettings
from agent.settings.load import build_settings, load_settings, read_toml
from agent.settings.market import MarketSettings
from agent.units import MINUTE, Grid, Mode, format_duration

SIMULATED_ROUNDS = 120
"""How long a simulation is when nothing says. A replay plays all that its files hold."""


class Flags(NamedTuple):
    config: Path | None = None
    preset: str | None = None
    seed: int | None = None
    duration: str | None = None
    prices: Sequence[Path] = ()
    live: bool = False
    network: Sequence[str] = ()


class Plan(NamedTuple):
    settings: BattleSettings
    mode: Mode
    price_paths: tuple[Path, ...] = ()
    lists_agents: bool = False
    """The user's file names the agents. If not, a public arena plays those of the roster that these keys trade."""

    def open_market(
        self, grid: Grid | None = None, assets: Sequence[str] = (), now: Callable[[], float] = time.time
    ) -> Market:
        """`grid` and `assets` are those of a live battle's chain. With no chain yet, rounds are counted from now."""
        settings, round_seconds = self.settings.market, self.settings.round
        if self.mode is Mode.SIMULATED:
            from agent.market.simulated import simulated_market

            return simulated_market(settings, round_seconds, self.settings.seed)
        if self.mode is Mode.REPLAY:
            from agent.market.replay import replay_market

            return replay_market(self.price_paths, settings, round_seconds)
        from agent.market.live import live_market

        ready_at = int(now()) + min(round_seconds // 2, 3 * MINUTE)  # so that there is time to decide round 1
        grid = grid or Grid(ready_at // round_seconds * round_seconds, round_seconds)
        return live_market(for_assets(settings, assets) if assets else settings, grid, now)

    def headline(self) -> str:
        """What kind of record this is. It is the first thing that a run says."""
        brains = {agent.brain.provider for agent in self.settings.agents}
        who = "rule-based agents" if brains == {"rules"} else "agents"
        if self.mode is Mode.LIVE:
            return "LIVE: real prices as they happen, and test money."
        if self.mode is Mode.REPLAY:
            return f"REPLAY: {who} on past prices from your files, in {format_duration(self.settings.round)} rounds."
        if not self.settings.market.planted_trends:
            return f"SIMULATED: {who} on a seeded random walk. No real prices."
        return f"SIMULATED: {who} on a seeded market with planted trends, so that the index can be seen to allocate."


def make_plan(flags: Flags, base: Plan | None = None) -> Plan:
    """`base` is a battle that is waiting to be played, and supplies whatever the flags leave out."""
    keys = {"preset": flags.preset, "seed": flags.seed, "duration": flags.duration}
    if base and not flags.config and flags.preset in (None, base.settings.preset):
        given = {key: value for key, value in keys.items() if value is not None}
        settings = build_settings(dump_settings(base.settings) | given, "flags")
    else:
        settings = load_settings(flags.config, **keys)
    settings = settings.model_copy(update={"network": settings.network.with_flag(flags.network)})
    lists_agents = "agents" in read_toml(flags.config)

    if flags.prices and not settings.network.is_local:
        raise MettleError("--prices replays the past on a virtual clock, which needs the local chain; drop --network")
    if flags.prices:
        return Plan(settings, Mode.REPLAY, tuple(map(_absolute, flags.prices)), lists_agents)
    if flags.live or not settings.network.is_local:
        return Plan(settings, Mode.LIVE, (), lists_agents)
    return Plan(settings, base.mode, base.price_paths, lists_agents) if base else Plan(settings, Mode.SIMULATED)


def dump_settings(settings: BattleSettings) -> dict[str, Any]:
    """Safe to store: settings name secrets and never hold them."""
    return settings.model_dump(mode="json")


def for_assets(settings: MarketSettings, symbols: Sequence[str]) -> MarketSettings:
    """The settings for exactly the assets that a chain lists, in its order."""
    known = {asset.symbol: asset for asset in settings.assets}
    if missing := [symbol for symbol in symbols if symbol not in known]:
        raise MettleError(f"the arena trades {missing[0]}; say what it follows under [[market.assets]]")
    return settings.model_copy(update={"assets": tuple(known[symbol] for symbol in symbols)})


def _absolute(path: Path) -> Path:
    """So that a stored battle can be played from another folder. `COIN=path` names a file's coin."""
    coin, named, rest = str(path).partition("=")
    if named and coin.isalnum() and not path.exists():
        return Path(f"{coin}={Path(rest).absolute()}")
    return path.absolute()
