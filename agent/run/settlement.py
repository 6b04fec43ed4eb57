"""Settles vaults and then the index. Anyone may, so the keeper and a waiting depositor share this."""

import logging
from collections.abc import Sequence

from agent.chain.errors import RevertError
from agent.chain.sender import Sender
from agent.contracts.arena import Arena
from agent.contracts.records import Status
from agent.run.batches import send_in_batches

log = logging.getLogger(__name__)

_STEPS_A_CALL = 4


def settle(arena: Arena, sender: Sender, vaults: Sequence[str], with_index: bool = True) -> None:
    """Take each vault as far as the marks allow. `with_index` needs the index's holdings to be among `vaults`."""
    status = arena.fetch_status(vaults)
    while status.ready:
        _send(arena, sender, status)
        before, status = status, arena.fetch_status(vaults)
        if status.next_boundaries == before.next_boundaries:
            log.error("settlement made no progress for %s; see its SettlementFailed event", ", ".join(status.ready))
            break
    boundary = status.index_open_boundary
    waiting = min(status.next_boundaries.values(), default=boundary + 1) <= boundary
    if with_index and 0 < boundary <= arena.grid.round_at(status.time) and not waiting:
        try:
            arena.index.call("settle").send(sender, f"index:{boundary}", boundary)
        except RevertError as error:
            log.error("the index could not settle boundary %d: %s", boundary, error)


def _send(arena: Arena, sender: Sender, status: Status) -> None:
    def send(vaults: Sequence[str]) -> None:
        # The intent names the work that is due, so the same work is never sent twice and new work always is.
        due = [status.next_boundaries[vault] for vault in vaults]
        intent = f"settle:{vaults[0]}+{len(vaults)}:{sum(due)}"
        arena.runner.call("settle", vaults, _STEPS_A_CALL).send(sender, intent, max(due))

    send_in_batches(status.ready, send, lambda vault, error: log.error("%s could not be settled: %s", vault, error))
