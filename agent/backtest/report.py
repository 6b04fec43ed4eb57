"""One HTML file that needs no other. The template escapes every value, so names stay text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from agent import stats
from agent.backtest import charts
from agent.backtest.charts import Curve
from agent.backtest.compare import Difference, Finding
from agent.backtest.result import Result, headline
from agent.drawing import COLOURS, PALETTE_CSS
from agent.text import printable, redact
from agent.units import WAD


def render(results: Mapping[str, Result], differences: Sequence[Difference] = ()) -> str:
    """`results` holds one backtest, or the two that `differences` compares, by title."""
    templates = Environment(
        loader=PackageLoader("agent.backtest", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    first, *others = results.values()
    page = templates.get_template("report.html").render(
        headline=headline(first.plan),
        period=first.period,
        runs=[_run(title, result) for title, result in results.items()],
        differences=differences,
        versus=_versus(first, others[0], differences) if others else None,
        palette=PALETTE_CSS,
        stats=stats,
        WAD=WAD,
    )
    return printable(redact(page))


def _run(title: str, result: Result) -> dict[str, Any]:
    # The best are drawn, as many as there are colours. The tables hold them all.
    drawn = {agent.name for agent in result.agents[:COLOURS]}
    in_roster_order = [agent.name for agent in result.plan.settings.agents if agent.name in drawn]
    colours = {name: f"colour-{place}" for place, name in enumerate(in_roster_order)}
    # Not the coin flip, whose fees take it so far down that it would flatten every other line.
    paints = colours | {stats.BUY_AND_HOLD: "baseline dashed"}
    curves = [_curve(result, each.name, paints[each.name]) for each in result.standings if each.name in paints]

    samples = result.samples
    sampled = np.array([sample.boundary for sample in samples], np.float64)
    index = Curve("Index", "plain", sampled, np.array([sample.share_price for sample in samples]))
    held = [
        Curve(name, paint, sampled, values)
        for name, paint in colours.items()
        if (values := np.array([sample.held.get(name, 0.0) for sample in samples])).any()
    ]
    invested = Curve("All agents", "plain dotted", sampled, np.array([sum(each.held.values()) for each in samples]))
    return {
        "title": title,
        "result": result,
        "paints": paints,
        "returns": charts.returns([*curves, index], result.grid),
        "falls": charts.falls(curves, result.grid),
        "held": charts.shares([invested, *held], result.grid) if invested.values.any() else None,
    }


def _versus(a: Result, b: Result, differences: Sequence[Difference]) -> charts.Chart | None:
    changed = [each for each in differences if each.finding is not Finding.SAME][:COLOURS]
    curves = []
    for place, each in enumerate(changed):
        curves.append(_curve(a, each.a, f"colour-{place} dashed")._replace(name=f"A: {each.a}"))
        curves.append(_curve(b, each.b, f"colour-{place}")._replace(name=f"B: {each.b}"))
    return charts.returns(curves, a.grid) if curves else None


def _curve(result: Result, name: str, paint: str) -> Curve:
    return Curve(name, paint, np.arange(1.0, result.rounds + 2), result.curves[name])
