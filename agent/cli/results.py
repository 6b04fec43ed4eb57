"""A stored battle's scoreboard and index, in the terminal."""

from sqlalchemy import select

from agent.cli import terminal
from agent.stats import board
from agent.store import battles
from agent.store.battles import ENDED
from agent.store.database import Store
from agent.store.tables import index_rounds
from agent.text import count


def show_results(store: Store, battle_id: int) -> None:
    with store.read() as db:
        battle, rows = battles.get(db, battle_id), battles.agent_rows(db, battle_id)
        newest = select(index_rounds).filter_by(battle_id=battle_id).order_by(index_rounds.c.round.desc())
        index = db.execute(newest.limit(1)).mappings().first()
    if not battle.settled_rounds:
        terminal.say(f"Battle {battle.id} has no settled round.")
        return
    out = terminal.console()
    out.print()
    kind = "final results" if battle.status == ENDED else "standings"
    title = f"Battle {battle.id}, {battle.mode}: {kind} after {count(battle.settled_rounds, 'round')}, net of fees"
    terminal.show_board(out, title, board(rows, battle.round_seconds, battle.capital_usd))
    if index:
        terminal.show_index(out, dict(index))
