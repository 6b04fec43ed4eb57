"""Turns crossings into the rows of the `agents` and `results` tables."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from agent.battle.contestant import Contestant, Decision
from agent.decision import SEALABLE, Leg, Legs, Source
from agent.ledger import Crossing, Evidence, Prices, Rails
from agent.ledger.index import Gates, Index, Rule, judge
from agent.ledger.vault import STAKE_USD, return_between
from agent.review import Public, RoundResult
from agent.stats import Tally, net_return
from agent.text import printable, redact
from agent.units import BPS, WAD

Row = dict[str, Any]
TAUNTS_SHOWN = 6
TOTALS = (
    *("settled_round", "rounds", "model_rounds", "scored_rounds", "score_sum", "last_sealed_round"),
    *("opening_price", "share_price", "shares", "pnl_usd", "tally"),
)
"""The columns of `agents` that follow from the results."""


class Candidate(NamedTuple):
    """A vault as the index sees it."""

    name: str
    evidence: Evidence
    share_price: int
    listed: bool | None
    """None when the owner's list is not known."""


def twin_name(name: str) -> str:
    return f"{name} (twin)"


def new_row(name: str, kind: str, slot: int, first_round: int, rails: Rails, **described: Any) -> Row:
    """A row of `agents` before its first round, without its battle."""
    return {
        **{"name": name, "kind": kind, "slot": slot, "first_round": first_round, **rails._asdict()},
        **{"twin_of": None, "vault": None, "agent_id": None, "avatar": "", "strategy": "", "source": "rule"},
        **{"brain": "", "inference_usd": 0, "versions": 1, **described, **blank_totals(first_round)},
    }


def blank_totals(first_round: int) -> Row:
    opening = {"opening_price": WAD, "share_price": WAD, "shares": STAKE_USD}
    return dict.fromkeys(TOTALS, 0) | opening | {"settled_round": first_round - 1, "tally": Tally().to_json()}


def decision_row(contestant: Contestant, round_: int, decision: Decision) -> Row:
    """The columns of `decisions` that are known before sealing. A hold is the rule's doing, never the model's."""
    (proposal, verdict), brain = decision, contestant.brain
    rationale = proposal.rationale if proposal else "Holding: the interval between decisions has not passed."
    return {
        "agent": contestant.name,
        "round": round_,
        "status": verdict.status.value,
        "source": (brain.source if proposal else Source.RULE).value,
        "by_model": proposal is not None and brain.source is Source.MODEL and verdict.status in SEALABLE,
        "model": brain.label if proposal else "rules:hold",
        "asked": legs_to_json(proposal.legs if proposal else verdict.legs),
        "legs": legs_to_json(verdict.legs),
        "conviction": proposal.conviction if proposal else 0.0,
        "rationale": printable(redact(rationale)),
        "adjustments": [printable(adjustment) for adjustment in verdict.adjustments],
        "prompt_hash": proposal.call.prompt_hash if proposal and proposal.call else "",
        "param_version": contestant.version,
    }


def round_result(round_: int, opening: Crossing, closing: Crossing) -> RoundResult:
    """A round, from the boundaries on either side. Profit follows the share price, so a deposit is none."""
    pnl_usd = opening.supply * closing.share_price // WAD - opening.supply * opening.share_price // WAD
    return_wad = return_between(opening.share_price, closing.share_price)
    return RoundResult(round_, opening.legs, return_wad, opening.turnover_bps, opening.fee_usd, pnl_usd)


def advance(
    row: Row, boundary: int, opening: Crossing, closing: Crossing, prices: tuple[Prices, Prices], drag: float
) -> Row | None:
    """Bring a row of `agents` over a boundary, and return the `results` row of the round that ends there, if any.

    `prices` are those at the round's start and end. `drag` is the cost of inference so far, as a share of capital.
    """
    row.update(share_price=closing.share_price, shares=closing.supply)
    if boundary <= row["first_round"]:
        row["opening_price"] = closing.share_price
        return None
    result = round_result(boundary - 1, opening, closing)
    invested_bps = sum(leg.size_bps for leg in result.legs)
    tally = Tally.from_json(row["tally"]).extended([result.return_wad / WAD], [result.turnover_bps], [invested_bps])
    row.update(settled_round=result.round, rounds=row["rounds"] + 1, tally=tally.to_json())
    row["pnl_usd"] += result.pnl_usd
    closed = closing.closed
    if closed and closed.score is not None and closed.round >= row["first_round"]:
        row.update(scored_rounds=row["scored_rounds"] + 1, score_sum=row["score_sum"] + closed.score)
    return {
        **result._asdict(),
        "agent": row["name"],
        "outcome": opening.outcome.name.lower(),
        "legs": legs_to_json(result.legs),
        "share_price": closing.share_price,
        "move_bps": _move_bps(result.legs, *prices) / invested_bps if invested_bps else 0.0,
        "balance_usd": closing.supply * closing.share_price // WAD,
        "score": closed.score if closed and closed.round == result.round else None,
        "net_return": net_return(row["opening_price"], closing.share_price, 0, 0) - drag,
        "drawdown": tally.drawdown,
    }


def index_view(index: Index, round_: int, gates: Gates, vaults: Mapping[str, Candidate], rule: Rule = judge) -> Row:
    """What is shown of the index during a round. `vaults` has the keys of `index.holdings`, and any others."""
    prices = {key: vault.share_price for key, vault in vaults.items()}
    judged = {key: rule(vault.evidence, round_, gates, vault.share_price) for key, vault in vaults.items()}
    fundable = [key for key, vault in vaults.items() if key in index.holdings or vault.listed is not False]
    total_usd, scale = index.total_usd(prices), max(sum(judged[key][0] for key in fundable), WAD)
    held = index.fractions(prices)
    rows = [
        {
            "agent": name,
            "held": held.get(key, 0.0),
            "target": judged[key][0] / scale,
            "strength": evidence.strength(round_) / WAD,
            "decided": evidence.decided,
            "average_score": evidence.score_sum / evidence.decided if evidence.decided else None,
            "standing": str(judged[key][1]),
            "listed": listed,
        }
        for key, (name, evidence, _, listed) in vaults.items()
    ]
    totals = {"share_price": index.share_price(prices), "total_usd": total_usd, "cash_usd": index.cash_usd}
    return {**totals, "vaults": rows, **gates._asdict()}


def public_view(rows: Iterable[Row], taunts: list[tuple[str, str]]) -> Public:
    """What a reviewer may know of the others."""
    return Public([(row["name"], return_bps(row)) for row in rows if row["kind"] == "agent"], taunts)


def return_bps(row: Row) -> float:
    return BPS * net_return(row["opening_price"], row["share_price"], 0, 0)


def legs_to_json(legs: Legs) -> list[Row]:
    return [leg._asdict() for leg in legs]


def legs_from_json(legs: list[Row]) -> Legs:
    return tuple(Leg(**leg) for leg in legs)


def _move_bps(legs: Legs, before: Prices, after: Prices) -> float:
    return sum(size_bps * (after[asset] / before[asset] - 1) * BPS for asset, size_bps in legs)
