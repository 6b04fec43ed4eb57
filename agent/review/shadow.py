"""Versions of an agent that trade on paper, and the trial that compares one with the live agent."""

from dataclasses import dataclass, field, replace
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

from agent.decision import SEALABLE, Legs, Proposal
from agent.ledger import Boundary, Crossing, Prices
from agent.ledger.vault import return_between
from agent.review.records import Exact
from agent.review.snapshots import SavedVault, dump_tactics, dump_vault, load_tactics, load_vault
from agent.risk import Params, Tactics
from agent.units import BPS, WAD

LEAST_HARM_WAD = 2 * WAD // BPS


@dataclass(slots=True)
class Book:
    """A paper vault, and the decisions that wait for their boundaries."""

    vault: SavedVault
    sealed: dict[int, Legs] = field(default_factory=dict)
    share_price: Exact = WAD

    def cross(self, boundary: int, prices: Prices, state: Boundary, deposit_usd: int) -> Crossing:
        crossing = self.vault.cross(boundary, prices, self.sealed.pop(boundary, None), deposit_usd, 0, state)
        self.share_price = crossing.share_price
        return crossing


@dataclass(slots=True)
class Shadow:
    """One set of parameters, applied to the live agent's signal."""

    tactics: Annotated[Tactics, PlainValidator(load_tactics), PlainSerializer(dump_tactics)]
    book: Book
    observed: int = 0

    @classmethod
    def fork(cls, params: Params, tactics: Tactics, book: Book, observed: int) -> "Shadow":
        """A shadow that goes on from another agent's position, cooldowns and loss for the day."""
        return cls(
            replace(tactics, params=params, left_in_round=dict(tactics.left_in_round)),
            Book(load_vault(dump_vault(book.vault)), dict(book.sealed), book.share_price),
            observed,
        )

    def decide(self, round_: int, signal: Proposal) -> None:
        tactics = self.tactics
        verdict = tactics.decide(round_, signal) if tactics.due(round_) else tactics.hold()
        if verdict.status in SEALABLE:
            self.book.sealed[round_] = verdict.legs
        self.observed = round_

    def cross(self, boundary: int, prices: Prices, state: Boundary, deposit_usd: int) -> Crossing:
        crossing = self.book.cross(boundary, prices, state, deposit_usd)
        overrule(self.tactics, boundary, self.book.vault.legs, self.observed)
        return crossing


def overrule(tactics: Tactics, round_: int, held: Legs, newest_decision: int) -> None:
    """Tell `tactics` what its vault really holds in `round_`, unless it has already decided a later round."""
    if newest_decision <= round_ and tactics.position != held:
        tactics.move_to(round_, held)


@dataclass(slots=True)
class Trial:
    """A new version, live, against the previous one in shadow. `d` is a round's live return less the shadow's."""

    shadow: Shadow
    previous_version: int
    first_round: int
    last_round: int
    lead_wad: Exact = 0
    """The sum of `d`."""
    squares: Exact = 0
    """The sum of `d * d`."""

    def cross(self, boundary: int, prices: Prices, state: Boundary, live_return_wad: int) -> None:
        opening_price = self.shadow.book.share_price
        closing_price = self.shadow.cross(boundary, prices, state, 0).share_price
        if self.first_round < boundary <= self.last_round + 1:
            d = live_return_wad - return_between(opening_price, closing_price)
            self.lead_wad += d
            self.squares += d * d

    @property
    def harmful(self) -> bool:
        """`sum(d) < -max(2 * sqrt(sum(d * d)), 2 bps)`, squared so that it is exact."""
        return self.lead_wad < -LEAST_HARM_WAD and self.lead_wad**2 > 4 * self.squares
