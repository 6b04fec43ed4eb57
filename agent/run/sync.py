"""Rebuilds what is derived in the store from the chain."""

from itertools import groupby

from sqlalchemy import update

from agent.ledger import Boundary
from agent.run.recorder import Recorder
from agent.run.venue import Venue
from agent.settings.battle import BattleSettings
from agent.store import battles, memories
from agent.store.tables import decisions

_LINKS = ("index", "links")


def rebuild(venue: Venue, settings: BattleSettings) -> None:
    """If it is interrupted, the next run or sync goes on from where it stopped."""
    battle, arena = venue.battle, venue.arena
    with venue.store.read() as db:
        unplayed = not battles.agent_rows(db, battle.id) and not battles.newest_decided_round(db, battle.id)
    if unplayed and not battle.is_local:
        # A home with no record of this arena takes in its whole history.
        pages = arena.fetch_pages([], 1, arena.fetch_status([]).latest_mark)
        first = next((page.boundary for page in pages if page.state is Boundary.MARKED), battle.first_round)
        with venue.store.write() as db:
            battles.change(db, battle.id, first_round=first, settled_round=first - 1)
    recorder = Recorder(venue, settings)
    recorder.forget()
    recorder.catch_up()


def find_links(venue: Venue) -> int:
    """Fill in the transaction hashes that decisions lack, from where the last search stopped. Returns how many."""
    battle, arena, found = venue.battle, venue.arena, 0
    with venue.store.read() as db:
        names = {row["vault"]: row["name"] for row in battles.agent_rows(db, battle.id)}
        searched = memories.recall(db, battle.id, *_LINKS) or arena.deployment.deployment_block
    seals = arena.fetch_seals(searched + 1, arena.node.confirmed().number)
    for block, group in groupby(seals, lambda seal: seal[2].block_number):
        in_block = list(group)
        if in_block[0][1] > battle.settled_round + 1:
            break  # Not recorded yet.
        with venue.store.write() as db:
            for vault, round_, event in in_block:
                key = {"battle_id": battle.id, "agent": names.get(vault), "round": round_, "tx_hash": None}
                found += db.execute(update(decisions).filter_by(**key).values(tx_hash=event.tx_hash)).rowcount
            memories.remember(db, battle.id, *_LINKS, block)
    return found
