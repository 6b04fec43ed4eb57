"""What the terminal shows. Text from users and models goes through `plain`, so it is never read as markup or codes."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from agent.decision import Leg, format_legs
from agent.stats import BUY_AND_HOLD, Standing, dollars, percent, ratio, signed_bps
from agent.text import one_line, redact
from agent.units import WAD

_UNLIMITED_WIDTH = 200


def console() -> Console:
    """Into a pipe or a file, tables keep their full width."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _UNLIMITED_WIDTH
    return Console(width=width, markup=False, emoji=False, highlight=False)


def plain(text: str, style: str = "") -> Text:
    return Text(one_line(redact(text)), style)


def say(text: str = "") -> None:
    print(one_line(redact(text)), flush=True)


def new_table(title: str, first: str, *numbers: str) -> Table:
    table = Table(
        title=plain(title, "bold"),
        title_justify="left",
        min_width=cell_len(title),  # or a narrow table would fold its title
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        padding=(0, 1, 0, 0),
        show_edge=False,
    )
    table.add_column(first, overflow="fold")
    for heading in numbers:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def gain(bps: float | None) -> Text:
    return Text(signed_bps(bps), "" if not bps or not round(bps) else "green" if bps > 0 else "red")


def show_board(out: Console, title: str, standings: Sequence[Standing]) -> None:
    """Results, risk, and the verdict on luck, in tables that each fit 80 columns."""
    paid = any(row.inference_usd for row in standings)
    thought = any(row.model_rounds for row in standings)
    results = new_table(title, "Agent", "Return", "Over buy & hold", "Score", "Balance")
    models = new_table("Models", "Agent", "Decided by model", "Inference", "Return after it")
    risk = new_table("Risk", "Agent", "Sharpe", "Sortino", "Max fall", "Turnover", "Invested")
    verdicts: dict[str, list[str]] = {}
    for row in standings:
        name = Text.assemble(f"{row.rank or '':>2} ", plain(row.name), style="" if row.rank else "dim")
        excess = "" if row.name == BUY_AND_HOLD else signed_bps(row.excess_bps.get(BUY_AND_HOLD))
        score = "" if row.average_score is None else f"{row.average_score:.2f}"
        results.add_row(name, gain(row.return_bps), excess, score, dollars(row.balance_usd))
        sharpe, sortino, drawdown, turnover, invested, _ = row.measures
        risk.add_row(name, ratio(sharpe), ratio(sortino), percent(drawdown), percent(turnover), percent(invested, 0))
        if row.rank:
            decided = f"{row.model_rounds} of {row.rounds}"
            models.add_row(name, decided, dollars(row.inference_usd), gain(row.net_return_bps))
            verdicts.setdefault(row.verdict.label.value, []).append(row.name)
    for table in (results, *[models] * (paid or thought), risk):
        out.print(table)
        out.print()
    for label, names in verdicts.items():
        who = "every agent" if len(verdicts) == 1 and len(names) > 1 else ", ".join(names)
        out.print(Text.assemble(("Luck or skill? ", "bold"), plain(f"{label.capitalize()}: {who}.")))
    if leader := next((row for row in standings if row.rank), None):
        out.print(plain(f"{leader.name}: {leader.verdict.sentence}"))


def show_index(out: Console, row: Mapping[str, Any]) -> None:
    """A row of `index_rounds`."""
    title = f"Index: {dollars(row['total_usd'])}, share price {row['share_price'] / WAD:.4f}"
    table = new_table(title, "Agent", "Held", "Target", "Evidence")
    table.add_column("Standing", overflow="fold")
    for vault in sorted(row["vaults"], key=lambda vault: (-vault["held"], -vault["strength"])):
        standing = vault["standing"] + ", but not listed" * (vault["listed"] is False and vault["target"] > 0)
        table.add_row(
            plain(vault["agent"]), percent(vault["held"]), percent(vault["target"]), ratio(vault["strength"]), standing
        )
    table.add_row("Cash", percent(row["cash_usd"] / max(row["total_usd"], 1)), style="dim")
    out.print()
    out.print(table)
    out.print("A weight needs evidence over 1: the decayed mean return, in standard errors.\n", style="dim")


def decision_line(record: Mapping[str, Any]) -> Text:
    """A record of `mettle export decisions`, or as much of one as a dry run has."""
    legs = format_legs(tuple(Leg(**leg) for leg in record["legs"]))
    line = Text.assemble(f"{record['round']:>4} ", plain(record["agent"], "bold"), f": {legs}")
    if record["status"] != "decided":
        line.append(f" ({record['status']})", "dim" if record["status"] == "held" else "yellow")
    if record.get("return_bps") is not None:
        line.append(f" | move {signed_bps(record['move_bps'])}" * bool(record["legs"]) + " | return ")
        line.append(gain(record["return_bps"]))
        line.append(f" | score {record['score']}" * (record["score"] is not None))
    if record.get("tx_hash"):
        line.append(f" | tx {record['tx_hash'][:12]}", "dim")
    words = [f"{record['model']}: {record['rationale']}", *(f"[{note}]" for note in record["adjustments"])]
    return line.append(" | ").append(plain(" ".join(words), "dim"))
