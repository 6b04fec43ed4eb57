import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from sqlalchemy import update
from support.nodes import COUNTER, COUNTER_CODE, NEVER
from support.waiting import PATIENCE_SECONDS, wait_for

from agent.chain import local_node
from agent.chain.anvil import find_anvil
from agent.chain.keys import local_key
from agent.chain.local import local_chain
from agent.chain.node import NodeError, RevertError
from agent.chain.sender import Sender, TooMuchGasError
from agent.errors import MettleError
from agent.store.journal import Journal, gas_by_round
from agent.store.tables import transactions

START = 1_600_000_000
BUMP = COUNTER.encode("bump", NEVER)
KINDS = ["anvil", "eth-tester"]


class KilledError(Exception):
    """Leaves the chain with no snapshot, as a kill does."""


@pytest.fixture
def open_chain(tmp_path, journal, monkeypatch):
    def open_(kind="anvil", *, virtual=True, port=0, plays=True):
        monkeypatch.setenv("METTLE_ANVIL", "" if kind == "anvil" else "none")
        if kind == "anvil" and find_anvil() is None:
            pytest.skip("anvil is not installed")
        return local_chain(tmp_path / "chain", journal, START, virtual=virtual, port=port, plays=plays)

    return open_


def deploy(chain, journal):
    chain.node.errors.append(COUNTER)
    sender = Sender(chain.node, journal, local_key(0))
    return sender, sender.send("deploy", 0, None, COUNTER_CODE).contract_address


def play(chain, journal, rounds):
    sender, counter = deploy(chain, journal)
    for round_ in range(1, rounds + 1):
        chain.advance_to(START + 100 * round_)
        for step in range(2):
            sender.send(f"bump:{round_}:{step}", round_, counter, BUMP)
    return read(chain, counter)


def played(rounds):
    return 2 * rounds, sum(2 * (START + 100 * round_) for round_ in range(1, rounds + 1)), START + 100 * rounds


def read(chain, counter):
    return COUNTER.decode("read", chain.node.call(counter, COUNTER.encode("read")))


def count_broadcasts(monkeypatch):
    sent, broadcast = [], local_node.LocalNode.broadcast
    monkeypatch.setattr(local_node.LocalNode, "broadcast", lambda node, raw: sent.append(raw) or broadcast(node, raw))
    return sent


@pytest.mark.parametrize("kind", KINDS)
def test_calls_and_transactions_see_the_virtual_clock(open_chain, journal, kind):
    with open_chain(kind) as chain:
        assert (chain.kind, chain.node.chain_id, chain.attached) == (kind, 31337, False)
        assert chain.node.balance(local_key(9).address) == 10**24
        assert play(chain, journal, 3) == played(3)
        head = chain.node.head()
        chain.advance_to(START)
        assert chain.node.head() == chain.node.confirmed() == chain.node.block(head.number) == head


@pytest.mark.parametrize("kind", KINDS)
def test_an_intent_is_sent_once_and_gives_the_same_receipt(open_chain, journal, kind):
    with open_chain(kind) as chain:
        sender, counter = deploy(chain, journal)
        first = sender.send("bump", 1, counter, BUMP)
        assert sender.send("bump", 1, counter, BUMP) == first
        assert [(log.address, log.topics) for log in first.logs] == [(counter, ((1).to_bytes(32),))]
        assert tuple(chain.node.logs(counter, [(1).to_bytes(32)], 0, first.block_number)) == first.logs
        assert list(chain.node.logs(counter, [(2).to_bytes(32)], 0, first.block_number)) == []
        earlier = chain.node.call(counter, COUNTER.encode("read"), block=first.block_number - 1)
        assert (COUNTER.decode("read", earlier)[0], read(chain, counter)[0]) == (0, 1)
        assert chain.node.code(counter) == COUNTER_CODE[10:]


@pytest.mark.parametrize("kind", KINDS)
def test_a_revert_is_named_and_nothing_is_sent(open_chain, journal, kind):
    with open_chain(kind) as chain:
        sender, counter = deploy(chain, journal)
        with pytest.raises(RevertError, match=rf"TooLate\({START}\)") as caught:
            sender.send("late", 1, counter, COUNTER.encode("bump", START))
        assert caught.value.name == "TooLate"
        assert journal.of_intent(sender.address, "late") == []
        assert chain.node.nonce(sender.address) == 1


@pytest.mark.parametrize("function", ["burn", "burnInside"])
def test_a_call_past_the_gas_cap_is_told_from_a_revert(open_chain, journal, function):
    with open_chain() as chain:
        sender, counter = deploy(chain, journal)
        assert sender.send("fits", 1, counter, COUNTER.encode(function, 600_000)).gas_used > 15_000_000
        with pytest.raises(TooMuchGasError):
            sender.send("too big", 1, counter, COUNTER.encode(function, 700_000))


def test_the_gas_cap_holds_on_eth_tester(open_chain, journal):
    with open_chain("eth-tester") as chain, pytest.raises(TooMuchGasError):
        # Reads memory so far out that the gas runs out at once.
        Sender(chain.node, journal, local_key(0)).send("big", 0, None, bytes.fromhex("6240000051"))


@pytest.mark.parametrize("kind", KINDS)
def test_the_wall_clock_is_followed_after_hours_without_a_block(open_chain, journal, kind, monkeypatch):
    with open_chain(kind, virtual=False) as chain:
        sender, counter = deploy(chain, journal)
        now = int(time.time())
        for hours, seen in enumerate(
            [
                lambda: read(chain, counter)[2],
                lambda: chain.node.head().timestamp,
                lambda: sender.send("bump", 1, counter, BUMP).block_time,
            ],
            start=3,
        ):
            monkeypatch.setattr(time, "time", lambda hours=hours: now + hours * 3600)
            assert seen() == now + hours * 3600


@pytest.mark.parametrize(("first", "second"), [KINDS, KINDS[::-1], ["anvil", "anvil"]])
def test_the_journal_alone_rebuilds_the_chain_on_either_kind(open_chain, journal, store, first, second):
    with pytest.raises(KilledError), open_chain(first) as chain:
        play(chain, journal, 3)
        height = chain.node.head().number
        raise KilledError
    with open_chain(second) as chain:
        assert chain.node.head().number == height
        assert play(chain, journal, 5) == played(5)
    with store.read() as db:
        gas = dict(gas_by_round(db, 1))
        assert list(gas) == [0, 1, 2, 3, 4, 5]
        assert gas[2] == gas[5] > 42_000
        assert list(gas_by_round(db, 2)) == []


@pytest.mark.parametrize("kind", KINDS)
def test_only_what_follows_the_snapshot_is_replayed(open_chain, journal, monkeypatch, kind):
    with open_chain(kind) as chain:
        play(chain, journal, 3)
    with pytest.raises(KilledError), open_chain(kind) as chain:
        sender, counter = deploy(chain, journal)
        assert sender.send("same time", 3, None, COUNTER_CODE).block_time == START + 300
        play(chain, journal, 4)
        raise KilledError
    sent = count_broadcasts(monkeypatch)
    with open_chain(kind) as chain:
        assert read(chain, counter) == played(4)
    assert len(sent) == 3


def test_the_chain_is_a_fork_only_when_it_has_many_blocks_to_mine(open_chain, journal, tmp_path, monkeypatch):
    def is_fork(rounds, plays):
        with open_chain(plays=plays) as chain:
            assert play(chain, journal, rounds) == played(rounds)
            return bool(chain.node.request("anvil_nodeInfo")["forkConfig"]["forkUrl"])

    monkeypatch.setattr("agent.chain.local._LONG_REPLAY_BLOCKS", 3)
    assert [is_fork(3, plays=True), is_fork(4, plays=False), is_fork(5, plays=True)] == [True, False, True]
    (tmp_path / "chain" / "snapshot").unlink()
    assert is_fork(6, plays=False)


def test_a_snapshot_that_the_journal_has_left_behind_is_passed_over(open_chain, journal, tmp_path):
    with open_chain() as chain:
        play(chain, journal, 1)
        for seconds in range(101, 106):
            chain.advance_to(START + seconds)
    snapshot = tmp_path / "chain" / "snapshot"
    stale = snapshot.read_bytes()
    with open_chain("eth-tester") as chain:
        play(chain, journal, 2)
    snapshot.write_bytes(stale)
    with open_chain() as chain:
        assert play(chain, journal, 3) == played(3)


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: b"", lambda data: b"[]\n"])
def test_a_damaged_snapshot_is_passed_over(open_chain, journal, tmp_path, damage):
    with open_chain() as chain:
        play(chain, journal, 2)
    snapshot = tmp_path / "chain" / "snapshot"
    snapshot.write_bytes(damage(snapshot.read_bytes()))
    with open_chain() as chain:
        assert play(chain, journal, 3) == played(3)


def test_another_journals_snapshot_is_passed_over(open_chain, journal, store, tmp_path):
    with open_chain() as chain:
        play(chain, journal, 2)
    with local_chain(tmp_path / "chain", Journal(store, 2), START, virtual=True) as chain:
        assert chain.node.head().number == 0


def test_a_journal_that_does_not_repeat_is_refused(open_chain, journal, store):
    with open_chain("eth-tester") as chain:
        play(chain, journal, 1)
    with store.write() as db:
        db.execute(update(transactions).where(transactions.c.intent == "bump:1:1").values(gas_used=1))
    with pytest.raises(MettleError, match="bump:1:1 does not repeat"), open_chain():
        pass


@pytest.mark.parametrize("kind", KINDS)
def test_a_transaction_cut_short_is_mined_at_the_time_it_was_signed(open_chain, journal, kind, monkeypatch):
    def die(*_):
        raise KilledError

    with pytest.raises(KilledError), open_chain(kind) as chain, monkeypatch.context() as patch:
        sender, counter = deploy(chain, journal)
        chain.advance_to(START + 100)
        patch.setattr(journal, "save", die)
        sender.send("bump:1:0", 1, counter, BUMP)
    with open_chain(kind) as chain:
        assert read(chain, counter) == (1, START + 100, START + 100)
        assert play(chain, journal, 2) == played(2)


@pytest.mark.parametrize("kind", KINDS)
def test_old_events_are_refused_rather_than_left_out(open_chain, journal, kind):
    with open_chain(kind) as chain:
        play(chain, journal, 25)
    with open_chain(kind) as chain:
        _, counter = deploy(chain, journal)
        head = chain.node.head().number
        oldest = head - local_node.KEPT_BLOCKS + 1
        kept = [log.tx_hash for log in chain.node.logs(counter, [], oldest, head)]
        assert kept == [entry.tx_hash for entry in journal.in_blocks(oldest, head)]
        with pytest.raises(NodeError, match="last 64 blocks"):
            chain.node.logs(counter, [], oldest - 1, head)


def test_a_second_opener_attaches_and_its_transactions_are_kept(open_chain, journal):
    with pytest.raises(KilledError), open_chain() as holder, open_chain() as guest:
        assert (guest.attached, guest.url) == (True, holder.url)
        _, counter = deploy(holder, journal)

        def visit():
            visitor = Sender(guest.node, journal, local_key(1))
            for index in range(10):
                visitor.send(f"visit:{index}", 0, counter, BUMP)
            guest.advance_to(START + 1000)

        thread = threading.Thread(target=visit)
        thread.start()
        play(holder, journal, 10)
        thread.join()
        before = read(holder, counter)
        raise KilledError
    with open_chain() as chain:
        assert read(chain, counter) == before
        assert before[0] == 30


def test_a_chain_in_memory_cannot_be_shared(open_chain):
    with open_chain("eth-tester"), pytest.raises(MettleError, match="cannot be shared"), open_chain("eth-tester"):
        pass


def test_a_port_in_use_is_one_clear_error(open_chain):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(MettleError, match=f"port {port} is in use"), open_chain(port=port):
            pass


@pytest.mark.parametrize(("binary", "message"), [("/no/such/anvil", "not a program"), ("false", "did not start")])
def test_a_bad_anvil_is_one_clear_error(tmp_path, journal, monkeypatch, binary, message):
    monkeypatch.setenv("METTLE_ANVIL", binary)
    with pytest.raises(MettleError, match=message), local_chain(tmp_path, journal, START, virtual=True):
        pass


PLAYER = """
import os, signal, sys
from pathlib import Path
from support.nodes import COUNTER, COUNTER_CODE, NEVER
from agent.chain.keys import local_key
from agent.chain.local import local_chain
from agent.chain.sender import Sender
from agent.store.database import Store
from agent.store.journal import Journal

def press_ctrl_c(*_):
    del journal.save
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.killpg(0, signal.SIGINT)

journal, start = Journal(Store(sys.argv[1]), 1), int(sys.argv[3])
with local_chain(Path(sys.argv[2]), journal, start, virtual=True) as chain:
    sender = Sender(chain.node, journal, local_key(0))
    counter = sender.send("deploy", 0, None, COUNTER_CODE).contract_address
    first = max(1, (chain.node.head().timestamp - start) // 100)
    for round_ in range(first, 10_000):
        chain.advance_to(start + 100 * round_)
        for step in range(2):
            sender.send(f"bump:{round_}:{step}", round_, counter, COUNTER.encode("bump", NEVER))
        if round_ == first + 1:
            print(chain.url, flush=True)
            if sys.argv[4] == "ctrl-c":
                journal.save = press_ctrl_c  # Between a transaction's block and its record.
"""


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) == 0


def test_kills_lose_nothing_and_leave_no_anvil_behind(open_chain, journal, store_url, tmp_path):
    open_chain()
    chance = random.Random(7)
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-c", PLAYER, store_url, str(tmp_path / "chain"), str(START)]
    for victim in ("ctrl-c", "runner", "anvil"):
        with subprocess.Popen(
            [*command, victim], stdout=subprocess.PIPE, env=environment, text=True, process_group=0
        ) as player:
            url = player.stdout.readline().strip()
            time.sleep(chance.uniform(0, 0.1))
            if victim == "anvil":
                (anvil,) = (child for child in psutil.Process(player.pid).children() if "--fork-url" in child.cmdline())
                anvil.kill()
            elif victim == "runner":
                os.killpg(player.pid, signal.SIGKILL)
            assert player.wait(PATIENCE_SECONDS) != 0
        wait_for(lambda url=url: not is_listening(url))
    assert (tmp_path / "chain" / "snapshot").exists()
    with open_chain() as chain:
        rounds = (chain.node.head().timestamp - START) // 100 + 1
        assert play(chain, journal, rounds) == played(rounds)
