"""The scoreboard."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from agent.stats.luck import Label, Verdict, verdict
from agent.stats.performance import Measures, measures, net_return, sort_key
from agent.stats.tally import Tally
from agent.units import BPS, WAD

CASH, BUY_AND_HOLD, COIN_FLIP = BASELINES = ("Cash", "Buy and hold", "Coin flip")

_Row = Mapping[str, Any]
_YARDSTICK = Verdict(Label.BASELINE, "A yardstick for the agents, which gets no verdict of its own.")


class Standing(NamedTuple):
    name: str
    kind: str
    rank: int | None
    """From 1, shared in a tie. Baselines and twins do not compete, and have none."""
    return_bps: float
    """Net of fees."""
    net_return_bps: float
    """Net of fees and inference. The board is ranked by this."""
    balance_usd: int
    pnl_usd: int
    inference_usd: int
    average_score: float | None
    rounds: int
    model_rounds: int
    measures: Measures
    excess_bps: dict[str, float | None]
    """Its net return less each baseline's, by name. None where the two have not played the same rounds."""
    verdict: Verdict


def board(agents: Sequence[_Row], round_seconds: int, capital_usd: int) -> list[Standing]:
    """The standings, best first, from one battle's rows of the `agents` table."""
    net_bps = {row["name"]: _return_bps(row, row["inference_usd"], capital_usd) for row in agents}
    rivals_bps = [net_bps[row["name"]] for row in agents if row["kind"] == "agent"]
    baselines = {row["name"]: row for row in agents if row["kind"] == "baseline"}
    trials = sum(max(row["versions"], 1) for row in agents if row["kind"] != "baseline")

    def standing(row: _Row) -> Standing:
        own_bps = net_bps[row["name"]]
        tally = Tally.from_json(row["tally"])
        judged = row["kind"] != "baseline"
        return Standing(
            name=row["name"],
            kind=row["kind"],
            rank=1 + sum(bps > own_bps for bps in rivals_bps) if row["kind"] == "agent" else None,
            return_bps=_return_bps(row, 0, capital_usd),
            net_return_bps=own_bps,
            balance_usd=row["shares"] * row["share_price"] // WAD,
            pnl_usd=row["pnl_usd"],
            inference_usd=row["inference_usd"],
            average_score=row["score_sum"] / row["scored_rounds"] if row["scored_rounds"] else None,
            rounds=row["rounds"],
            model_rounds=row["model_rounds"],
            measures=measures(tally, round_seconds),
            excess_bps={
                name: own_bps - net_bps[name] if baseline["rounds"] == row["rounds"] else None
                for name, baseline in baselines.items()
            },
            verdict=_judge(tally, baselines.get(BUY_AND_HOLD), round_seconds, trials) if judged else _YARDSTICK,
        )

    return sorted(map(standing, agents), key=lambda each: (-each.net_return_bps, each.rank is None, each.name))


def _return_bps(row: _Row, inference_usd: int, capital_usd: int) -> float:
    return BPS * net_return(row["opening_price"], row["share_price"], inference_usd, capital_usd)


def _judge(tally: Tally, buy_and_hold: _Row | None, round_seconds: int, trials: int) -> Verdict:
    """Agents are long only, so a rising market lifts them all: skill also has to beat holding it."""
    found = verdict(tally, round_seconds, trials)
    if found.label is not Label.SKILLED or buy_and_hold is None:
        return found
    market = measures(Tally.from_json(buy_and_hold["tally"]), round_seconds)
    if sort_key(measures(tally, round_seconds).sharpe) < sort_key(market.sharpe):
        return found
    return found._replace(
        label=Label.NO_EVIDENCE,
        sentence="It gained in a rising market, where buying and holding paid as well for the risk.",
    )
