"""Rebalances the index once a round: `recall`, then `allocate`. A call that would move nothing is not sent."""

import logging
from collections.abc import Collection

from agent.battle.books import Books
from agent.chain.errors import RevertError, TooMuchGasError
from agent.chain.sender import Sender
from agent.ledger.index import shortlist
from agent.run.venue import Venue
from agent.store import memories

log = logging.getLogger(__name__)

LISTED = ("index", "listed")
"""The memory in which the owner's list is left for whichever process keeps the record."""


class Allocator:
    def __init__(
        self, venue: Venue, sender: Sender, books: Books, outsiders: Collection[str], own: Collection[str]
    ) -> None:
        """Lists this process's `own` vaults, and the `outsiders`, which are in lower case."""
        self._venue, self._sender = venue, sender
        self._listed = [vault for vault in books.accounts if vault in own or vault.lower() in outsiders]
        for vault in set(outsiders) - {vault.lower() for vault in self._listed}:
            log.warning("arena.listed holds %s, which is not one of this arena's vaults", vault)
        self._done_round = 0
        with venue.store.write() as db:
            memories.remember(db, venue.battle.id, *LISTED, self._listed)

    def rebalance(self, books: Books) -> None:
        """For the next boundary. `books` must be up to the round in progress. A refusal is only logged."""
        boundary, index = books.boundary + 1, self._venue.arena.index
        if boundary == self._done_round:
            return
        candidates = sorted(shortlist(self._listed, books.index.holdings, books.weights()), key=str.lower)
        steps = {"recall": (), "allocate": (candidates,)} if books.index.holdings or candidates else {}
        # An allocation can put other holdings over target. They wait for the next round, after a restart as well.
        if steps and self._venue.journal.of_intent(self._sender.address, f"allocate:{boundary}"):
            steps = {}
        for function, args in steps.items():
            try:
                if index.read(function, *args, sender=self._sender.address):
                    index.call(function, *args).send(self._sender, f"{function}:{boundary}", boundary)
            except (RevertError, TooMuchGasError) as error:
                log.error("the index could not %s for round %d: %s", function, boundary, error)
        self._done_round = boundary
