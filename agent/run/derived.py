"""The store's rows for one boundary, derived from the chain's page and the books."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select, update

from agent.battle import board
from agent.battle.board import Row
from agent.battle.books import Books
from agent.contracts.records import Agent, Entry, Page
from agent.decision import SEALABLE, Status
from agent.ledger import Boundary, Outcome, Rails
from agent.review import ReviewStatus
from agent.review.announcer import AgentFacts, RoundFacts
from agent.settings.agent import is_reserved
from agent.stats import BASELINES
from agent.store import battles
from agent.store.battles import Battle
from agent.store.database import insert_new, update_rows
from agent.store.tables import agents, decisions, model_calls, results, reviews
from agent.text import one_line
from agent.units import to_bps

OUTSIDE = "outside"
"""The source of an agent whose words are in another store."""
OVERRULED = {Outcome.RAILED: Status.DAILY_LOSS_RAIL, Outcome.VOID: Status.VOID}


class Known(NamedTuple):
    """What the store already has that bears on a boundary."""

    agents: list[Row]
    """All but the twins, which their own process keeps."""
    decisions: dict[tuple[str, int], Row]
    """For the rounds on either side."""
    inference_usd: dict[str, int]
    """What each agent spent during the round that ends."""
    rolled_back: set[str]

    @classmethod
    def read(cls, db: Connection, battle: Battle, boundary: int) -> "Known":
        rows = [row for row in battles.agent_rows(db, battle.id) if row["kind"] != "twin"]
        nearby = (
            select(decisions).filter_by(battle_id=battle.id).where(decisions.c.round.between(boundary - 1, boundary))
        )
        found = {(row["agent"], row["round"]): dict(row) for row in db.execute(nearby).mappings()}
        spent: Counter[str] = Counter()
        if paying := [row["name"] for row in rows if row["inference_usd"]]:
            during = model_calls.c.at.between(battle.grid.boundary(boundary - 1), battle.grid.boundary(boundary) - 1)
            costs = select(model_calls.c.agent, model_calls.c.cost_usd).filter_by(battle_id=battle.id)
            for name, cost_usd in db.execute(costs.where(model_calls.c.agent.in_(paying), during)):
                spent[name] += cost_usd
        rolled_back: set[str] = set()
        if learners := [row["name"] for row in rows if row["versions"] > 1]:
            verdict = {"battle_id": battle.id, "round": boundary - 1, "status": ReviewStatus.ROLLED_BACK.value}
            rolled_back.update(
                db.scalars(select(reviews.c.agent).filter_by(**verdict).where(reviews.c.agent.in_(learners)))
            )
        return cls(rows, found, spent, rolled_back)


def board_names(launched: Iterable[Agent]) -> dict[str, str]:
    """By vault. Names are not unique on-chain, so the first to launch keeps one, and later ones get their id added."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for agent in launched:
        name = one_line(agent.name)
        if not name or name.casefold() in taken or is_reserved(name):
            name = f"{name} #{agent.agent_id}".lstrip()
        taken.add(name.casefold())
        names[agent.vault] = name
    return names


def agent_rows(battle: Battle, books: Books) -> list[Row]:
    """The baselines, and each agent as the chain describes it."""
    rows = [board.new_row(name, "baseline", slot, battle.first_round, Rails()) for slot, name in enumerate(BASELINES)]
    launched = [account.agent for account in books.accounts.values()]
    for agent, name in zip(launched, board_names(launched).values(), strict=True):
        first_round = max(battle.first_round, agent.launch_round + 1)
        identity = {"vault": agent.vault, "agent_id": agent.agent_id, "source": OUTSIDE}
        rows.append(board.new_row(name, "agent", agent.place, first_round, agent.rails, **identity))
    return [{"battle_id": battle.id, **row} for row in rows]


def save_rows(db: Connection, battle: Battle, page: Page, known: Known, new_results: list[Row], books: Books) -> None:
    """The agents' totals, the round's results, and what became of the decisions for the round that opens."""
    sealed = []
    for row in known.agents:
        name, entry = row["name"], page.entries.get(row["vault"])
        if entry is None:
            continue
        if decision := _decision_row(battle, page.boundary, name, entry, known.decisions.get((name, page.boundary))):
            sealed.append(decision)
        if entry.outcome is not Outcome.NONE:
            row["last_sealed_round"] = page.boundary
        if page.boundary > row["first_round"]:
            row["model_rounds"] += known.decisions.get((name, page.boundary - 1), {}).get("by_model", False)
        closed = books.accounts[row["vault"]].crossing.closed
        if closed and closed.round < page.boundary - 1:
            # Carried over a skip, so its score comes later than its row.
            key = {"battle_id": battle.id, "agent": name, "round": closed.round}
            db.execute(update(results).filter_by(**key).values(score=closed.score))
    if sealed:
        # Not the transaction's hash, which the trader may be writing just now.
        insert_new(db, decisions, [row for row in sealed if row["source"] == OUTSIDE])
        update_rows(db, decisions, sealed, ("status", "legs", "by_model", "rationale_hash", "sealed_at"))
    insert_new(db, results, [{"battle_id": battle.id, **row} for row in new_results])
    update_rows(db, agents, known.agents, board.TOTALS)


def _decision_row(battle: Battle, round_: int, name: str, entry: Entry, stored: Row | None) -> Row | None:
    if entry.outcome is Outcome.NONE:
        if stored is None or stored["status"] not in {*SEALABLE, *OVERRULED.values()}:
            return None
        return stored | {
            "status": Status.NOT_SEALED.value,
            "by_model": False,
            "rationale_hash": None,
            "sealed_at": None,
        }
    legs = board.legs_to_json(entry.legs)
    row = stored or {
        **{
            "battle_id": battle.id,
            "agent": name,
            "round": round_,
            "status": None,
            "source": OUTSIDE,
            "by_model": False,
        },
        **{"model": "", "asked": legs, "legs": legs, "conviction": 0.0, "rationale": "", "adjustments": []},
        **{"prompt_hash": "", "param_version": 0, "decided_at": entry.sealed_at, "tx_hash": None},
    }
    status = OVERRULED.get(entry.outcome) or (row["status"] if row["status"] in SEALABLE else Status.DECIDED)
    return row | {
        "status": str(status),
        "legs": legs,
        "rationale_hash": f"0x{entry.rationale_hash.hex()}",
        "sealed_at": entry.sealed_at,
    }


def round_row(battle: Battle, page: Page, block: tuple[int, str]) -> Row:
    return {
        **{
            "battle_id": battle.id,
            "round": page.boundary,
            "state": page.state.name.lower(),
            "priced_by": page.priced_by,
        },
        **{"observed_at": page.observed_at, "prices": {asset: str(price) for asset, price in page.prices.items()}},
        **{"block_number": block[0], "block_hash": block[1]},
    }


def index_row(battle: Battle, page: Page, known: Known, books: Books, listed: list[str] | None) -> Row:
    vaults = {}
    for row in known.agents:
        account = books.accounts.get(row["vault"])
        if account and row["first_round"] <= page.boundary:
            is_listed = None if listed is None else row["vault"] in listed
            price = account.crossing.share_price
            vaults[row["vault"]] = board.Candidate(row["name"], account.vault.evidence, price, is_listed)
    key = {"battle_id": battle.id, "round": page.boundary, "pending_deposit_usd": 0, "pending_redeem_shares": 0}
    return key | board.index_view(books.index, page.boundary, books.gates, vaults)


def round_facts(page: Page, known: Known, before_bps: dict[str, float], new_results: list[Row]) -> RoundFacts:
    rows = {row["name"]: row for row in known.agents if row["kind"] == "agent"}
    facts = [
        AgentFacts(
            name,
            before_bps[name],
            board.return_bps(rows[name]),
            to_bps(result["return_wad"]),
            rows[name]["tally"]["streak"],
            result["outcome"] == Outcome.RAILED.name.lower(),
            name in known.rolled_back,
        )
        for result in new_results
        if (name := result["agent"]) in rows
    ]
    return RoundFacts(page.boundary - 1, facts, page.state is Boundary.SKIPPED)
