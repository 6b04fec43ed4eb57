"""Puts many vaults in few transactions."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from agent.chain.errors import RevertError, TooMuchGasError

T = TypeVar("T")

BATCH = 25
"""Enough four-legged vaults to stay under the gas cap of one transaction, as a rule."""


def send_in_batches(
    items: Sequence[T], send: Callable[[Sequence[T]], object], fail: Callable[[T, Exception], object], size: int = BATCH
) -> None:
    """A batch that is too large, or holds a call that reverts, is halved until that call stands alone and fails."""
    for start in range(0, len(items), size):
        batch = items[start : start + size]
        try:
            send(batch)
        except (RevertError, TooMuchGasError) as error:
            if len(batch) == 1:
                fail(batch[0], error)
            else:
                send_in_batches(batch, send, fail, (len(batch) + 1) // 2)
