"""A run as the terminal shows it: each decision as it is settled, over a progress bar."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from agent.cli import terminal
from agent.review import Review, ReviewStatus
from agent.review.records import format_change
from agent.store.battles import Battle
from agent.store.database import Store
from agent.store.exports import decisions_between
from agent.units import iso


class Broadcast:
    def __init__(self, store: Store, battle: Battle, progress: Progress, quiet: bool) -> None:
        self._store, self._progress, self._quiet = store, progress, quiet
        self._shown = battle.settled_round
        self._task = progress.add_task("", total=None, completed=battle.settled_rounds)

    def progress(self, battle: Battle, names: list[str]) -> None:
        total = battle.last_round and battle.last_round - battle.first_round + 1
        waiting = battle.is_live and battle.settled_round != battle.last_round
        due = f"round {battle.settled_round + 1} ends {iso(battle.grid.boundary(battle.settled_round + 2))}"
        self._progress.update(self._task, total=total, completed=battle.settled_rounds, description=due * waiting)
        if battle.settled_round > self._shown and not self._quiet:
            with self._store.read() as db:
                records = decisions_between(db, battle, self._shown + 1, battle.settled_round)
            self._print([terminal.decision_line(record) for record in records if record["agent"] in names])
        self._shown = max(self._shown, battle.settled_round)

    def reviewed(self, name: str, review: Review) -> None:
        if not self._quiet and review.status in (ReviewStatus.CHANGED, ReviewStatus.ROLLED_BACK, ReviewStatus.HELD):
            change = format_change(review.previous, review.params) or review.reasoning
            what = f"{name} review by {review.model}, {review.status.value}, now version {review.version}: {change}"
            self._print([Text.assemble(f"{review.round:>4} ", terminal.plain(what, "cyan"))])

    def _print(self, lines: list[Text]) -> None:
        if lines:
            self._progress.console.print(Text("\n").join(lines), soft_wrap=True)


@contextmanager
def broadcasting(store: Store, battle: Battle, quiet: bool) -> Iterator[Broadcast]:
    out = terminal.console()
    columns = (
        TextColumn("Rounds"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    with Progress(*columns, console=out, refresh_per_second=4) as progress:
        yield Broadcast(store, battle, progress, quiet)
