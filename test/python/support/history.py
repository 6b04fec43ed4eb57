"""A seeded battle of any length, written straight into a store: the ledger's arithmetic with no chain or brains."""

import random
import time
from collections import defaultdict
from contextlib import closing

from sqlalchemy import insert, update

from agent.battle import board
from agent.decision import Leg, rationale_hash
from agent.ledger import Rails, Vault
from agent.ledger.index import Gates, judge
from agent.stats import BASELINES
from agent.store import tables
from agent.store.database import Store
from agent.units import HOUR, PRICE_SCALE, WAD, Grid

NAMES = ("ZERO", "MAX", "Momentum Alpha", "Steady Yield")
AVATARS = ("🧊", "🔥", "🚀", "🐢")
LEARNERS = 2
"""The first agents review, taunt and have twins."""
CAPITAL_USD = 10_000 * WAD
OPENING_PRICES = {"mETH": 3_000, "fBTC": 60_000, "MNT": 0.8}
_PARAMS = (
    {"trade_amount": 1.0, "cooldown_hours": 4.0, "max_positions": 2, "interval_ms": 300_000},
    {"trade_amount": 1.5, "cooldown_hours": 2.0, "max_positions": 2, "interval_ms": 300_000},
)


def names(count):
    return [*NAMES, *(f"Agent {number}" for number in range(len(NAMES) + 1, count + 1))][:count]


def write(url, rounds=40, agents=NAMES, seed=1, **battle):
    """Add a battle with `rounds` settled and two more decided. `battle` overrides columns of its row."""
    now = int(time.time())
    first_round, round_seconds = battle.get("first_round", 1), battle.get("round_seconds", 4 * HOUR)
    settled_round = first_round + rounds - 1
    battle = {
        **{"id": 1, "status": "active", "mode": "simulated", "preset": "arena", "network": "local", "chain_id": 31337},
        **{"fee_bps": 10, "capital_usd": CAPITAL_USD, "assets": list(OPENING_PRICES), "notes": []},
        **{"first_round": first_round, "settled_round": settled_round, "round_seconds": round_seconds},
        **{"genesis": now - (settled_round + 1) * round_seconds, "created_at": now, "heartbeat_at": now, **battle},
    }
    with closing(Store(url)) as store, store.write() as db:
        db.execute(insert(tables.battles), battle)
        for table, rows in _Play(battle, agents, seed).rows().items() if agents else ():
            db.execute(insert(table), [{"battle_id": battle["id"], **row} for row in rows])
    return url


def change(url, table, where, **values):
    """Overwrite columns in the rows that match, of which there must be some."""
    with closing(Store(url)) as store, store.write() as db:
        assert db.execute(update(tables.metadata.tables[table]).filter_by(**where).values(values)).rowcount


class _Play:
    def __init__(self, battle, agents, seed):
        self.battle, self.random = battle, random.Random(seed)
        self.grid = Grid(battle["genesis"], battle["round_seconds"])
        self.written = defaultdict(list)
        self.players = []
        for slot, name in enumerate(agents):
            avatar = AVATARS[slot] if slot < len(AVATARS) else ""
            self.join(name, "agent", slot, avatar=avatar, brain="rules:momentum", vault=self.hex(20), agent_id=slot)
            if slot < LEARNERS:
                self.join(board.twin_name(name), "twin", slot, avatar=avatar, twin_of=name)
        for slot, name in enumerate(BASELINES):
            self.join(name, "baseline", slot)

    def join(self, name, kind, slot, **described):
        first_round = self.battle["first_round"]
        row = board.new_row(name, kind, slot, first_round, Rails(), **described)
        self.players.append((row, Vault(self.grid, self.battle["fee_bps"], Rails(), first_round - 1)))
        self.written[tables.agents].append(row)

    def hex(self, size):
        return "0x" + self.random.randbytes(size).hex()

    def rows(self):
        first, last = self.battle["first_round"], self.battle["settled_round"] + 1
        marks = [{asset: round(usd * PRICE_SCALE) for asset, usd in OPENING_PRICES.items()}]
        for _ in range(first, last + 1):
            marks.append({asset: round(units * self.random.gauss(1, 0.012)) for asset, units in marks[-1].items()})
        crossings, index_price, held = {}, WAD, {}
        for boundary, (before, prices, after) in enumerate(zip([{}, *marks], marks, marks[1:], strict=False), first):
            for row, vault in self.players:
                name, legs = row["name"], self.choose(row, vault.legs, prices, after)
                if row["kind"] == "agent":
                    self.decide(row, boundary, legs, sealed=True)
                deposit_usd = CAPITAL_USD - vault.managed_usd if boundary == first else 0
                opening, crossings[name] = crossings.get(name), vault.cross(boundary, prices, legs, deposit_usd)
                if result := board.advance(row, boundary, opening, crossings[name], (before, prices), 0.0):
                    self.written[tables.results].append(result)
                    index_price += int(index_price * held.get(name, 0) * result["return_wad"] / WAD)
            self.mark(boundary, prices)
            held = self.allocate(boundary, index_price)
            if boundary > first:
                self.talk(boundary - 1)
        for row, vault in self.players:
            if row["kind"] == "agent":
                self.decide(row, last + 1, vault.legs, sealed=False)
        return self.written

    def choose(self, row, held, prices, next_prices):
        """The third agent peeks at the next prices now and then, so that the index has someone to fund."""
        if row["name"] in BASELINES[:2]:
            return (Leg("fBTC", 10_000),) * BASELINES.index(row["name"])
        if row["kind"] == "agent" and row["slot"] == 2 and self.random.random() < 0.4:
            return (Leg(max(prices, key=lambda asset: next_prices[asset] / prices[asset]), 4_000),)
        if self.random.random() < 0.7:
            return held
        return tuple(Leg(asset, 2_500) for asset in self.random.sample(list(prices), self.random.randrange(3)))

    def decide(self, row, round_, legs, sealed):
        rationale = f"{row['name']} reads the market in round {round_} and wants {len(legs)} of its assets."
        at, legs = self.grid.boundary(round_) - 300, board.legs_to_json(legs)
        digest = "0x" + rationale_hash(rationale, row["brain"], "", 1).hex()
        row["last_sealed_round"] = round_
        self.written[tables.decisions].append(
            {"agent": row["name"], "round": round_, "status": "decided", "source": "rule", "by_model": False}
            | {"model": row["brain"], "asked": legs, "legs": legs, "conviction": 0.6, "rationale": rationale}
            | {"adjustments": [f"{leg['asset']} sized by conviction" for leg in legs[:1]], "prompt_hash": ""}
            | {"param_version": 1, "decided_at": at, "tx_hash": self.hex(32)}
            | {"rationale_hash": digest if sealed else None, "sealed_at": at if sealed else None}
        )

    def mark(self, boundary, prices):
        self.written[tables.rounds].append(
            {"round": boundary, "state": "marked", "priced_by": boundary, "observed_at": self.grid.boundary(boundary)}
            | {"prices": {asset: str(units) for asset, units in prices.items()}}
            | {"block_number": boundary, "block_hash": self.hex(32)}
        )

    def allocate(self, round_, share_price):
        """An index that is always on target. Returns its weights."""
        judged = [(row["name"], vault.evidence) for row, vault in self.players if row["kind"] == "agent"]
        verdicts = {name: judge(evidence, round_, Gates(), WAD) for name, evidence in judged}
        scale = max(sum(weight for weight, _ in verdicts.values()), WAD)
        held = {name: weight / scale for name, (weight, _) in verdicts.items()}
        vaults = [
            {"agent": name, "held": held[name], "target": held[name], "standing": verdicts[name][1], "listed": True}
            | {"strength": evidence.strength(round_) / WAD, "decided": evidence.decided}
            | {"average_score": evidence.score_sum / evidence.decided if evidence.decided else None}
            for name, evidence in judged
        ]
        total_usd = 10_000 * share_price
        self.written[tables.index_rounds].append(
            {"round": round_, "share_price": share_price, "total_usd": total_usd, "vaults": vaults}
            | {"cash_usd": int(total_usd * (1 - sum(held.values()))), **Gates()._asdict()}
            | {"pending_deposit_usd": 250 * WAD, "pending_redeem_shares": 40 * WAD}
        )
        return held

    def talk(self, round_):
        """Commentary every round. The learners take turns to review and taunt; every second rewrite is undone."""
        at = self.grid.boundary(round_ + 1)
        said = {"round": round_, "source": "rule", "at": at}
        messages = self.written[tables.messages]
        messages.append({**said, "agent": "announcer", "kind": "commentary", "text": f"That was round {round_}."})
        for row, _ in self.players:
            if row["kind"] == "agent" and row["slot"] < LEARNERS and round_ % LEARNERS == row["slot"]:
                messages.append({**said, "agent": row["name"], "kind": "taunt", "text": f"Taunt of round {round_}!"})
                new = row["versions"] % 2
                row["versions"] += 1
                self.written[tables.reviews].append(
                    {**said, "agent": row["name"], "step": new, "status": "changed" if new else "rolled_back"}
                    | {"model": "rules:review", "version": row["versions"], "reasoning": f"Review of round {round_}."}
                    | {"params": _PARAMS[new], "previous": _PARAMS[1 - new], "warnings": [], "consecutive_holds": 0}
                    | {"trial_ends_round": round_ + LEARNERS if new else None}
                )
