"""Every query that the pages make. None reads more rows as a battle grows."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from agent.store.reader import Reader, Row
from dashboard.arena import Arena

MAX_POINTS = 200
"""The most rounds in a chart. A longer history is sampled."""
_HISTORY_SECONDS = 60


class Window(NamedTuple):
    """A page of rows, and the round at which the page before and the page after start, if there is one."""

    rows: list[Row]
    before: int | None
    after: int | None


def battles(reader: Reader) -> list[Row]:
    """Newest first, with just what the picker shows."""
    return reader.rows("battles", columns=("id", "status", "mode"), order=("-id",))


def arena(reader: Reader, battle_id: int) -> Arena | None:
    found = reader.rows("battles", where={"id": battle_id})
    return Arena(found[0], reader.rows("agents", where={"battle_id": battle_id})) if found else None


def sample(first_round: int, last_round: int) -> tuple[int, ...]:
    """Evenly spaced rounds, with both ends. They are counted from the first, so a curve does not shift as it grows."""
    if last_round < first_round:
        return ()
    stride = (last_round - first_round) // MAX_POINTS + 1
    return (*range(first_round, last_round, stride), last_round)


class Records:
    """The rows of one battle. `where` names columns and their values; a tuple stands for any of several."""

    def __init__(self, reader: Reader, arena: Arena, now: float) -> None:
        self._reader, self._battle_id = reader, arena.id
        self._edition = arena.battle["created_at"], int(now) // _HISTORY_SECONDS

    def newest(self, table: str, limit: int, through: int | None = None, **where: Any) -> list[Row]:
        bound = {} if through is None else {"round": through}
        return self._rows(table, where, at_most=bound, order=[f"-{name}" for name in _order(table)], limit=limit)

    def latest(self, table: str, through: int | None = None, **where: Any) -> Row | None:
        return next(iter(self.newest(table, 1, through, **where)), None)

    def oldest(self, table: str, limit: int, since: int, **where: Any) -> list[Row]:
        return self._rows(table, where, at_least={"round": since}, order=_order(table), limit=limit)

    def by_round(self, table: str, rounds: Collection[int], **where: Any) -> dict[int, Row]:
        return {row["round"]: row for row in self._rows(table, {**where, "round": tuple(rounds)})}

    def looking_back(self, table: str, size: int, through: int | None, **where: Any) -> Window:
        """Up to `size` rows, newest first."""
        rows, older = _cut(self.newest(table, size + 1, through, **where), size)
        newer = [] if through is None else self.oldest(table, size, through + 1, **where)
        return Window(rows, newer[-1]["round"] if newer else None, older)

    def looking_forward(self, table: str, size: int, since: int, **where: Any) -> Window:
        """Up to `size` rows, oldest first."""
        rows, newer = _cut(self.oldest(table, size + 1, since, **where), size)
        older = self.newest(table, size, since - 1, **where)
        return Window(rows, older[-1]["round"] if older else None, newer)

    def curves(self, names: Sequence[str], rounds: tuple[int, ...], column: str) -> dict[str, dict[int, float]]:
        """A column of `results`, by name and round."""
        found: dict[str, dict[int, float]] = {name: {} for name in names}
        among = ("round", rounds), ("agent", tuple(sorted(names)))
        for row in _history(self._reader, self._battle_id, self._edition, "results", among, ("agent", column)):
            found[row["agent"]][row["round"]] = row[column]
        return found

    def index_history(self, rounds: tuple[int, ...]) -> list[Row]:
        among = (("round", rounds),)
        return _history(self._reader, self._battle_id, self._edition, "index_rounds", among, ("share_price", "vaults"))

    def _rows(self, table: str, where: dict[str, Any], **options: Any) -> list[Row]:
        among = {name: value for name, value in where.items() if isinstance(value, tuple)}
        equal = {name: value for name, value in where.items() if name not in among}
        return self._reader.rows(table, where={"battle_id": self._battle_id, **equal}, among=among, **options)


@lru_cache(maxsize=16)
def _history(
    reader: Reader,
    battle_id: int,
    _edition: object,
    table: str,
    among: tuple[tuple[str, tuple[object, ...]], ...],
    columns: tuple[str, ...],
) -> list[Row]:
    """A chart's rows are most of what a page reads. They change only with a new round, or a repair of the store."""
    return reader.rows(table, where={"battle_id": battle_id}, among=dict(among), columns=("round", *columns))


def _order(table: str) -> tuple[str, ...]:
    return {"messages": ("round", "at", "agent"), "reviews": ("round", "step")}.get(table, ("round",))


def _cut(rows: list[Row], size: int) -> tuple[list[Row], int | None]:
    """A page and the round that starts the next. Pages go by round, so one round's rows stay together."""
    if len(rows) <= size:
        return rows, None
    next_round = rows[size]["round"]
    return [row for row in rows if row["round"] != next_round], next_round
