"""Holds exported decisions against the chain: each rationale against its hash, and each result against the ledger."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from agent.battle.books import Books, MismatchError, expect
from agent.contracts.deployment import Address
from agent.contracts.records import Entry, Page
from agent.decision import SEALABLE, Leg, Status, format_legs, rationale_hash
from agent.errors import MettleError
from agent.ledger import Crossing, Outcome
from agent.ledger.vault import return_between
from agent.run.derived import OUTSIDE, OVERRULED
from agent.settings.load import explain
from agent.text import count
from agent.units import to_bps

MAX_LINE_CHARS = 1_000_000


class Told(BaseModel):
    """A record of `mettle export decisions`."""

    vault: Address
    round: Annotated[int, Field(gt=0)]
    status: Status
    legs: tuple[Leg, ...]
    rationale: str
    source: str
    model: str
    prompt_hash: str
    param_version: int
    return_bps: float | None
    return_wad: int | None
    share_price: int | None
    score: int | None


def read_export(path: Path) -> Iterator[Told]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS), ""), 1):
                try:
                    yield from [Told.model_validate_json(line)] if line.strip() else []
                except ValidationError as error:
                    fault = explain(error, Told)
                    raise MettleError(
                        f"{path}, line {number}, is not JSON from `mettle export decisions`: {fault}"
                    ) from None
    except OSError as error:
        raise MettleError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise MettleError(f"{path} is not UTF-8 text; save it as UTF-8") from error


class Words:
    """`records` come oldest first. Within `rounds`, they must hold every decision that `vaults` sealed."""

    def __init__(self, where: str, records: Iterable[Told], vaults: set[str], rounds: range) -> None:
        self._where, self._records, self._vaults, self._rounds = where, iter(records), vaults, rounds
        self._next = next(self._records, None)
        self._in_progress: dict[str, Told] = {}
        self._unscored: dict[str, Told] = {}
        self._rationales = self._beyond = 0

    @classmethod
    def from_export(cls, path: Path, rounds: range | None) -> "Words":
        """A stranger cannot know where the battle began and ended, so by default the file's own rounds count."""
        vaults, first, last = set(), 0, 0
        for told in read_export(path):
            if told.round < last:
                raise MettleError(f"{path} is not oldest first: round {told.round} follows round {last}")
            vaults.add(told.vault)
            first, last = first or told.round, told.round
        if not vaults:
            raise MettleError(f"{path} holds no decision")
        return cls("the export", read_export(path), vaults, range(first, last + 1) if rounds is None else rounds)

    def check(self, page: Page, before: Mapping[str, Crossing], books: Books) -> None:
        for vault, told in self._in_progress.items():
            self._check_result(told, before[vault], books.accounts[vault].crossing, books)
        for vault, told in list(self._unscored.items()):
            if (closed := books.accounts[vault].crossing.closed) and self._unscored.pop(vault).share_price is not None:
                expect(f"{_name(told, books)}, score", closed.score, told.score, self._where)

        self._in_progress = self._take(page.boundary, books)
        for vault, entry in page.entries.items():
            if found := self._in_progress.get(vault):
                self._check_decision(found, entry, books)
            elif vault in self._vaults and entry.outcome is not Outcome.NONE:
                if page.boundary in self._rounds:
                    name = books.accounts[vault].agent.name
                    raise MismatchError(
                        f"{name} in round {page.boundary}: {self._where} lacks a decision that was sealed"
                    )
                self._beyond += 1

    def conclude(self, books: Books, last_sealable_round: int) -> str:
        for told in (*self._in_progress.values(), *filter(None, [self._next]), *self._records):
            if told.round > last_sealable_round or (told.share_price is not None and told.round >= books.boundary):
                raise MismatchError(
                    f"{self._where} has a result for round {told.round}, which the chain has not settled"
                )
        return (
            f"{self._rationales:,} rationales in {self._where} match their sealed hashes, and their results the ledger."
            + f" The same vaults sealed {count(self._beyond, 'more decision')} outside its rounds." * bool(self._beyond)
        )

    def _take(self, round_: int, books: Books) -> dict[str, Told]:
        taken: dict[str, Told] = {}
        while (told := self._next) is not None and told.round == round_:
            if told.vault not in books.accounts:
                raise MismatchError(f"{self._where} has decisions of {told.vault}, which is no vault of this arena")
            if taken.setdefault(told.vault, told) is not told:
                raise MismatchError(f"{_name(told, books)}: {self._where} has two decisions")
            self._next = next(self._records, None)
        return taken

    def _check_decision(self, told: Told, entry: Entry, books: Books) -> None:
        what = _name(told, books)
        # Until its round is on the record, a decision that will be overruled or was not sealed still says `decided`.
        provisional = told.share_price is None and told.status in SEALABLE
        if entry.outcome is Outcome.NONE:
            if not provisional and told.status in {*SEALABLE, *OVERRULED.values()}:
                raise MismatchError(f"{what}: {self._where} has a decision that was never sealed")
            return
        if not provisional and told.status not in (
            {OVERRULED[entry.outcome]} if entry.outcome in OVERRULED else SEALABLE
        ):
            raise MismatchError(f"{what}: {self._where} says {told.status}, but it was {entry.outcome.name.lower()}")
        if told.legs != entry.legs:
            raise MismatchError(
                f"{what}: {self._where} has {format_legs(told.legs)}, but {format_legs(entry.legs)} was sealed"
            )
        if told.source != OUTSIDE or told.rationale or told.model:
            if rationale_hash(told.rationale, told.model, told.prompt_hash, told.param_version) != entry.rationale_hash:
                raise MismatchError(f"{what}: the rationale in {self._where} is not the one whose hash was sealed")
            self._rationales += 1

    def _check_result(self, told: Told, opening: Crossing, closing: Crossing, books: Books) -> None:
        figures = told.return_wad, told.return_bps, told.share_price, told.score
        if told.round not in self._rounds[:-2] and figures == (None,) * len(figures):
            return  # Told before the round was settled.
        what, return_wad = _name(told, books), return_between(opening.share_price, closing.share_price)
        expect(f"{what}, return", return_wad, told.return_wad, self._where)
        expect(f"{what}, return in bps", to_bps(return_wad), told.return_bps, self._where)
        expect(f"{what}, share price", closing.share_price, told.share_price, self._where)
        if books.accounts[told.vault].vault.epoch_round == told.round:
            self._unscored[told.vault] = told  # Carried over a skipped boundary.
        else:
            closed = closing.closed
            expect(
                f"{what}, score",
                closed.score if closed and closed.round == told.round else None,
                told.score,
                self._where,
            )


def _name(told: Told, books: Books) -> str:
    return f"{books.accounts[told.vault].agent.name} in round {told.round}"
