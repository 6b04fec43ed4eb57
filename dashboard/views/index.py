"""The pooled index, and why it funds whom it does."""

from typing import Any, NamedTuple

from agent.ledger.index import ACTIVITY_ROUNDS, BAND, MAX_HOLDINGS, MAX_WEIGHT, Standing
from agent.stats import percent
from agent.store.reader import Row
from agent.units import WAD
from dashboard import charts
from dashboard.address import Address
from dashboard.arena import Arena
from dashboard.loaders import Records, sample


class Candidate(NamedTuple):
    vault: Row
    """An entry of `index_rounds.vaults`."""
    state: str
    reason: str


def view(records: Records, arena: Arena, address: Address) -> dict[str, Any]:
    books = records.latest("index_rounds", address.round)
    if books is None:
        return {"books": None}
    history = records.index_history(sample(arena.first_round, books["round"]))
    rounds = [row["round"] for row in history]
    prices = charts.Series("Share price", "plain", {row["round"]: row["share_price"] / WAD for row in history})
    vaults = sorted(books["vaults"], key=lambda vault: (-vault["held"], -vault["strength"]))
    return {
        "books": books,
        "price": charts.lines([prices], rounds, lambda usd, places: f"${usd:,.{places + 2}f}", base=1, filled=True),
        "weights": charts.stack(_weights(arena, history), rounds, percent),
        "candidates": [_candidate(vault, books) for vault in vaults],
        "max_weight": MAX_WEIGHT / WAD,
    }


def _weights(arena: Arena, history: list[Row]) -> list[charts.Series]:
    held = {row["round"]: {vault["agent"]: vault["held"] for vault in row["vaults"]} for row in history}
    shares = {agent.name: {at: each.get(agent.name, 0.0) for at, each in held.items()} for agent in arena.roster}
    funded = [name for name, share in shares.items() if any(share.values())]
    largest = sorted(funded, key=lambda name: list(shares[name].values())[::-1])[-(charts.MAX_LABELS - 1) :]
    cash = {at: 1 - sum(each.values()) for at, each in held.items()}
    return [
        *(charts.Series.of(arena.agents[name], shares[name], name in largest) for name in funded),
        charts.Series("Cash", "baseline", cash),
    ]


def _candidate(vault: Row, books: Row) -> Candidate:
    if vault["standing"] != Standing.QUALIFIED:
        return Candidate(vault, "Being recalled" if vault["held"] else "Not funded", _shortfall(vault, books))
    if vault["held"]:
        return Candidate(vault, "Funded", "It passes every gate, and its evidence is over the threshold.")
    if vault["listed"] is False:
        reason = "It qualifies, but the index's owner has not listed it."
    elif vault["target"] > BAND / WAD:
        reason = "It qualifies. Money moves at a boundary, after the index's owner allocates."
    else:
        reason = (
            f"It qualifies, but the index takes on no vault for a weight of {percent(BAND / WAD, 0)} or less, "
            f"and holds {MAX_HOLDINGS} at most."
        )
    return Candidate(vault, "Not funded", reason)


def _shortfall(vault: Row, books: Row) -> str:
    match vault["standing"]:
        case Standing.TOO_FEW_ROUNDS:
            return f"Too few rounds: it has decided {vault['decided']:,} of the {books['min_epochs']:,} required."
        case Standing.LOW_SCORE:
            return f"Its average score is under the {books['min_score']} required."
        case Standing.INACTIVE:
            return f"It has held no position in the last {ACTIVITY_ROUNDS} rounds."
        case Standing.TOO_WILD:
            return "Its swings are so large that they compound to less than they seem to gain."
        case Standing.RUINED:
            return "Its share price is under a billionth of its first."
        case _:
            return "Its evidence is under the threshold."
