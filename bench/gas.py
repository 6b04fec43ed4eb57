"""Gas, from receipts on anvil."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from support.rig import ASSETS, Rig, open_rig

from agent.decision import Leg
from agent.units import WAD
from bench.harness import Figure

ROUND_TARGET, LAUNCH_TARGET = 1_750_000, 530_000
AGENTS = 5


def play(rig: Rig, legs_of, traders=None) -> int:
    """One round's seals, mark and settlement. Each price moves, so that no write is a no-op."""
    decisions = {vault: legs_of(place, rig.round) for place, vault in enumerate(rig.vaults)}
    if traders:
        seals = [rig.seal({vault: decisions[vault]}, key) for vault, key in zip(rig.vaults, traders, strict=True)]
    else:
        seals = [rig.seal(decisions)]
    rig.reach_boundary()
    rig.prices = {asset: price * (1_001 if rig.round % 2 else 999) // 1_000 for asset, price in rig.prices.items()}
    return sum(receipt.gas_used for receipt in (*seals, rig.mark(), rig.settle()))


def changing(place, round_):
    return (Leg(ASSETS[(place + round_) % len(ASSETS)], 8_000),)


def holding(place, round_):
    return (Leg(ASSETS[place], 8_000),)


def cash(place, round_):
    return ()


def field(rig: Rig, traders=None) -> list[int]:
    launches = [
        rig.launch(trader=traders and traders[place], name=f"Momentum Alpha {place}") for place in range(AGENTS)
    ]
    for fund in (*map(rig.arena.vault, rig.vaults), rig.arena.index):
        rig.deposit(fund, 10_000 * WAD, rig.deployer)
    return launches


def against(what: str, gas: int, target: int, baseline: str) -> Figure:
    return Figure(what, f"{gas:,}", f"{target:,} or less (plain design: {baseline})", gas <= target)


def rounds(rig: Rig) -> Iterator[Figure]:
    launches = field(rig)
    yield against("`launchAgent`, the arena's first", launches[0], LAUNCH_TARGET, "1,606,832")
    yield against("`launchAgent`, a later one", launches[-1], LAUNCH_TARGET, "1,606,832")
    used = [play(rig, changing) for _ in range(1_000)]
    if rig.arena.index.read("recall"):
        raise RuntimeError("the index left its band, so a whole round would cost more")
    yield against("Round 10: five agents, each changing asset", used[9], ROUND_TARGET, "3,525,848")
    growth = used[-1] / used[9] - 1
    yield Figure(
        "Round 1,000", f"{used[-1]:,} ({growth:+.2%})", "within 2% (plain: over 26,000,000)", abs(growth) <= 0.02
    )
    yield Figure("A round of holding", f"{[play(rig, holding) for _ in range(3)][-1]:,}")
    yield Figure("A round in cash", f"{[play(rig, cash) for _ in range(3)][-1]:,}")


def separate_keys(rig: Rig) -> Iterator[Figure]:
    traders = rig.keys[5:]
    field(rig, traders)
    gas = [play(rig, changing, traders) for _ in range(10)][-1]
    yield against("Round 10, sealed from five keys", gas, ROUND_TARGET, "3,525,848")


def flows(rig: Rig) -> Iterator[Figure]:
    field(rig)
    index, me = rig.arena.index, rig.depositor

    def cross(rise_bps=0) -> int:
        rig.prices["mETH"] += rig.prices["mETH"] * rise_bps // 10_000
        play(rig, holding)
        return rig.send(index.call("settle")).gas_used

    for _ in range(35):
        cross(100)
    allocate = rig.send(index.call("allocate", sorted(rig.vaults, key=str.lower))).gas_used
    yield Figure("An index move: `allocate` to one vault, and its settlement", f"{allocate:,} + {cross(5_000):,}")
    cross(5_000)
    if not index.read("recall"):
        raise RuntimeError("the index has nothing to recall")
    yield Figure(
        "`recall` from one vault, and its settlement", f"{rig.send(index.call('recall')).gas_used:,} + {cross():,}"
    )

    for name, fund in (("a vault", rig.arena.vault(rig.vaults[1])), ("the index", index)):
        request = rig.deposit(fund, 1_000 * WAD).gas_used
        cross()
        claim = rig.send(fund.call("deposit(uint256,address)", 1_000 * WAD, me.address), me).gas_used
        yield Figure(f"A deposit in {name}, and its claim", f"{request:,} + {claim:,}")
        shares = fund.read("balanceOf", me.address)
        request = rig.send(fund.call("requestRedeem", shares, me.address, me.address), me).gas_used
        cross()
        claim = rig.send(fund.call("redeem", shares, me.address, me.address), me).gas_used
        yield Figure(f"A redemption from {name}, and its claim", f"{request:,} + {claim:,}")


def measure() -> Iterator[Figure]:
    for part in (rounds, separate_keys, flows):
        with tempfile.TemporaryDirectory() as folder, open_rig(Path(folder)) as rig:
            yield from part(rig)
