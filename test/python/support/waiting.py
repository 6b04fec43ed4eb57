"""Tests wait on conditions. The limit on a wait is there to end a test that has already failed."""

import time

PATIENCE_SECONDS = 100


def wait_for(condition, *processes):
    """Until `condition()` is true, which it returns. Fails as soon as one of the processes has exited without that."""
    deadline, pause_seconds = time.monotonic() + PATIENCE_SECONDS, 0.005
    while True:
        # Read before the condition, which may come true at the last moment.
        exited, is_late = [process for process in processes if process.code is not None], time.monotonic() > deadline
        if found := condition():
            return found
        assert not exited, exited[0].output
        assert not is_late, "\n".join(process.output for process in processes)
        time.sleep(pause_seconds)
        pause_seconds = min(2 * pause_seconds, 0.1)
