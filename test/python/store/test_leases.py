import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import insert, select, text, update
from support.waiting import PATIENCE_SECONDS, wait_for

from agent.store import leases as leasing
from agent.store.database import Store, StoreError
from agent.store.leases import LeaseHeldError, LeaseLostError, hold
from agent.store.tables import leases

HOLD_UNTIL_KILLED = """
import sys
from agent.store.database import Store
from agent.store.leases import hold
with hold(Store(sys.argv[1]), ['job']):
    print(flush=True)
    sys.stdin.read()
"""


def held(store):
    with store.read() as db:
        return {lease.name: lease for lease in db.execute(select(leases))}


def leave_behind(store, seconds_left, **changes):
    """A lease on "job" as this process would write it, with `changes` to its holder."""
    with hold(store, ["job"]):
        holder = json.loads(held(store)["job"].holder) | changes
    with store.write() as db:
        db.execute(insert(leases).values(name="job", holder=json.dumps(holder), expires_at=time.time() + seconds_left))


def expire(store):
    with store.write() as db:
        db.execute(update(leases).values(expires_at=0))


def test_a_lease_is_all_or_none_and_says_who_holds_it(store):
    with hold(store, ["b"]), hold(store, ["d"]):
        with pytest.raises(LeaseHeldError) as caught, hold(store, ["a", "b", "c"]):
            pass
        assert set(held(store)) == {"b", "d"}
    assert f"process {os.getpid()} on {socket.gethostname()}) already holds b" in str(caught.value)
    assert held(store) == {}


def test_a_lease_is_released_when_its_block_fails(store):
    with pytest.raises(KeyboardInterrupt), hold(store, ["job"]):
        raise KeyboardInterrupt
    assert held(store) == {}


@pytest.mark.parametrize(("error", "warnings"), [(StoreError, 0), (KeyboardInterrupt, 1)])
def test_a_failed_release_is_a_warning_unless_the_stores_failure_ends_the_block(store, caplog, error, warnings):
    with pytest.raises(error), hold(store, ["job"]):
        with store.write() as db:
            db.execute(text("DROP TABLE leases"))
        raise error
    said = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert sum("left to run out" in message for message in said) == warnings


def test_of_runners_that_start_together_exactly_one_wins(store, store_url):
    together = threading.Barrier(4, timeout=PATIENCE_SECONDS)

    def race(names):
        wins = []
        with closing(Store(store_url)) as own:
            for _ in range(8):
                together.wait()
                try:
                    with hold(own, names):
                        wins.append(1)
                        together.wait()
                except LeaseHeldError:
                    wins.append(0)
                    together.wait()
        return wins

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(race, [["a", "b"], ["b", "a"], ["c", "a"], ["a"]]))
    assert [sum(wins) for wins in zip(*outcomes, strict=True)] == [1] * 8


@pytest.mark.parametrize("reaped", [True, False], ids=["gone", "zombie"])
def test_a_killed_holder_on_this_host_is_taken_over_at_once(store, store_url, reaped):
    with subprocess.Popen([sys.executable, "-c", HOLD_UNTIL_KILLED, store_url], stdin=-1, stdout=-1) as runner:
        runner.stdout.readline()
        with pytest.raises(LeaseHeldError, match=f"process {runner.pid} "), hold(store, ["job"]):
            pass
        runner.kill()
        if reaped:
            runner.wait()
        else:
            os.waitid(os.P_PID, runner.pid, os.WEXITED | os.WNOWAIT)
        with hold(store, ["job"]):
            assert json.loads(held(store)["job"].holder)["pid"] == os.getpid()


def test_a_reused_process_id_is_not_the_holder(store):
    leave_behind(store, 600, started=-1.0)
    with hold(store, ["job"]):
        assert json.loads(held(store)["job"].holder)["started"] != -1


def test_a_holder_elsewhere_is_taken_over_only_once_it_expires(store):
    leave_behind(store, 600, pid_space="another machine of the same name", started=-1.0)
    with pytest.raises(LeaseHeldError, match=r"try again in \d+ s"), hold(store, ["job"]):
        pass
    expire(store)
    with hold(store, ["job"]) as lease:
        lease.check()


def test_a_thread_renews_the_lease_and_outlasts_a_failure(store, monkeypatch, caplog):
    monkeypatch.setattr(leasing, "LEASE_SECONDS", 0.3)

    @contextmanager
    def table_gone():
        with store.write() as db:
            db.execute(text("ALTER TABLE leases RENAME TO away"))
        yield
        with store.write() as db:
            db.execute(text("ALTER TABLE away RENAME TO leases"))

    with hold(store, ["job"]) as lease:
        with table_gone():
            wait_for(lambda: "not renewed" in caplog.text)
            time.sleep(0.2)
            with pytest.raises(StoreError):
                lease.check()
        expire(store)
        wait_for(lambda: held(store)["job"].expires_at > 0)
        lease.check()


def test_a_runner_that_wakes_to_find_itself_replaced_stops_and_leaves_the_new_lease(store, monkeypatch):
    monkeypatch.setattr(leasing, "LEASE_SECONDS", 3_600)  # Its thread must not renew it meanwhile.
    first = hold(store, ["job", "other"])
    lease = first.__enter__()
    expire(store)
    with hold(store, ["job"]):
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3_600)
        with pytest.raises(LeaseLostError):
            lease.check()
        first.__exit__(None, None, None)
        assert set(held(store)) == {"job"}
