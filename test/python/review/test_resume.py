import json
from itertools import count

import pytest
from sqlalchemy import event, select
from sqlalchemy.engine import Engine
from support.duel import Player, ScriptedModel, Walk, advice, rival, stored_battle
from support.postgres import store_url  # noqa: F401

from agent.ledger import Boundary, Vault
from agent.review import MemoryArchive
from agent.review.snapshots import dump_tactics, dump_vault, load_tactics, load_vault
from agent.store import memories, messages, tables
from agent.store.database import Store
from agent.store.reviews import StoredArchive

ROUNDS = 46


class Killed(BaseException):
    pass


def as_saved(state):
    """Through a reader of JSON that keeps only a float's worth of digits."""
    return json.loads(json.dumps(state), parse_int=lambda digits: int(float(digits)))


class Disk(MemoryArchive):
    """What outlives a process. It kills the process at the `kill_at`th step."""

    def __init__(self, kill_at=None):
        super().__init__()
        self.state, self.steps, self.kill_at = None, 0, kill_at

    def step(self):
        self.steps += 1
        if self.steps == self.kill_at:
            raise Killed

    def save(self, review, taunt, state):
        self.step()
        super().save(review, taunt, state)
        self.state = as_saved(state())
        self.step()


def play_through_a_kill(disk):
    def answer(prompt):
        disk.step()
        return advice(trade_amount=1.5 + len(prompt) % 4, taunt=f"{len(prompt)} letters")

    player = Player(rival("ZERO"), Walk(2, drift=-0.01), ScriptedModel(answer), disk)
    for round_ in range(1, ROUNDS + 1):
        player.decide(round_)
        player.cross(round_)
        disk.state = as_saved(player.learner.state())
        try:
            disk.step()
            player.poll(round_)
        except Killed:
            player.learner = player.new_learner()
            player.learner.restore(disk.state)
            player.poll(round_)
    return disk.reviews, disk.taunts, player.learner.state(), player.crossings, player.twin_crossings


def test_a_kill_at_any_step_ends_as_an_undisturbed_run_does():
    undisturbed = Disk()
    expected = play_through_a_kill(undisturbed)
    assert {"changed", "commented", "rolled_back"} <= {review.status for review in undisturbed.reviews}
    for step in range(1, undisturbed.steps + 1):
        assert play_through_a_kill(Disk(kill_at=step)) == expected, step


def test_a_learner_restored_after_every_call_ends_as_an_undisturbed_one():
    player = Player(rival("MAX"), Walk(4))
    for round_ in range(1, 121):
        for call in (player.decide, player.cross, player.poll):
            call(round_)
            player.learner.restore(as_saved(player.learner.state()))
    undisturbed = Player(rival("MAX"), Walk(4)).play(120)
    assert player.archive.reviews == undisturbed.archive.reviews
    assert player.learner.state() == undisturbed.learner.state()


def test_a_repeated_round_is_ignored_and_a_repeated_boundary_is_refused():
    player = Player(rival("MAX")).play(5)
    state = player.learner.state()
    player.learner.observe(5, player.signal(9))
    with pytest.raises(ValueError, match="already crossed"):
        player.learner.cross(5, {}, Boundary.MARKED, None)
    assert (player.poll(5), player.learner.state()) == ([], state)


def test_the_state_does_not_grow():
    player = Player(rival("MAX"))
    early = max(len(json.dumps(player.play(round_).learner.state())) for round_ in range(80, 120))
    assert len(json.dumps(player.play(3_000).learner.state())) < 1.2 * early


def test_the_codecs_lose_nothing():
    player = Player(rival("MAX")).play(40)
    vault, tactics = (
        load_vault(as_saved(dump_vault(player.vault))),
        load_tactics(as_saved(dump_tactics(player.tactics))),
    )
    assert player.vault.holdings
    assert all(getattr(vault, name) == getattr(player.vault, name) for name in Vault.__slots__)
    tactics.assets = tuple(sorted(tactics.assets, key=player.market.assets.index))
    assert tactics == player.tactics


@pytest.fixture
def store(store_url):  # noqa: F811
    store = Store(store_url)
    yield store
    store.close()


def stored(store, battle_id, name):
    with store.read() as db:
        own = {"battle_id": battle_id, "agent": name}
        state = memories.recall(db, battle_id, name, "learner")
        return (
            db.scalars(select(tables.reviews.c.version).filter_by(**own)).all(),
            db.scalars(select(tables.messages.c.text).filter_by(**own)).all(),
            db.scalar(select(tables.agents.c.versions).filter_by(battle_id=battle_id, name=name)),
            state and state["version"],
        )


def test_a_kill_at_any_statement_leaves_the_old_version_or_the_new_one_whole(store):
    earlier, battle_id = (stored_battle(store, ["ZERO", "MAX"]) for _ in range(2))
    old, new = ([], [], 1, None), ([2], ["Catch me."], 2, 2)
    for statement in count():
        statements = count()

        def kill(*_, statements=statements, statement=statement):
            if next(statements) == statement:
                raise Killed

        player = Player(
            rival("ZERO"), None, ScriptedModel(advice(trade_amount=2)), StoredArchive(store, battle_id, "ZERO")
        )
        event.listen(Engine, "after_cursor_execute", kill)
        try:
            player.play(3)
            break
        except Killed:
            pass
        finally:
            event.remove(Engine, "after_cursor_execute", kill)
        assert (stored(store, battle_id, "ZERO"), player.learner.version) == (old, 1)
    assert statement >= 4
    assert stored(store, battle_id, "ZERO") == new
    assert stored(store, battle_id, "MAX") == stored(store, earlier, "ZERO") == old
    with store.read() as db:
        assert memories.recall(db, battle_id, "ZERO", "learner") == player.learner.state()


def test_a_commit_whose_answer_was_lost_is_saved_once(store):
    class Unanswered(StoredArchive):
        answers = count()

        def save(self, *args):
            super().save(*args)
            if not next(self.answers):
                raise ConnectionError

    battle_id = stored_battle(store, ["ZERO"])
    player = Player(rival("ZERO"), None, ScriptedModel(advice(trade_amount=2)), Unanswered(store, battle_id, "ZERO"))
    assert player.play(3).learner.version == 2
    assert stored(store, battle_id, "ZERO") == ([2], ["Catch me."], 2, 2)


def test_a_verdict_and_a_review_share_a_round(store):
    battle_id, settings = stored_battle(store, ["ZERO"]), rival("ZERO", review={"trial_rounds": 5})
    model = ScriptedModel(advice(trade_amount=2), advice(trade_amount=1))
    Player(settings, Walk(drift=0.01), model, StoredArchive(store, battle_id, "ZERO")).play(9)
    with store.read() as db:
        rows = db.execute(select(tables.reviews).filter_by(round=9).order_by("step")).all()
    assert [(row.status, row.source, row.params["trade_amount"]) for row in rows] == [
        ("kept", "rule", 2),
        ("changed", "model", 1),
    ]


def test_the_troll_box_holds_the_newest_taunts_of_one_battle(store):
    earlier, battle_id = (stored_battle(store, ["ZERO", "MAX"]) for _ in range(2))
    with store.write() as db:
        for round_, name in enumerate(["ZERO", "MAX", "ZERO"]):
            messages.post(db, battle_id, name, round_, "taunt", "rule", f"line\n{round_}\x00", round_)
        messages.post(db, battle_id, "ZERO", 2, "taunt", "rule", "said twice", 9)
        messages.post(db, battle_id, "announcer", 3, "commentary", "rule", "no taunt", 9)
        messages.post(db, earlier, "MAX", 4, "taunt", "rule", "another battle", 9)
        assert messages.recent_taunts(db, battle_id, 2) == [("MAX", "line 1\\x00"), ("ZERO", "line 2\\x00")]
