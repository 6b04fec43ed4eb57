"""A contract at an address."""

from typing import Any, NamedTuple

from agent.chain.node import Node
from agent.chain.sender import Receipt, Sender
from agent.contracts.artifacts import artifacts


class Call(NamedTuple):
    to: str
    data: bytes

    def send(self, sender: Sender, intent: str, round_: int = 0, deadline: float | None = None) -> Receipt:
        """Make the call once for this intent, however often it is asked. Its gas counts toward `round_`."""
        return sender.send(intent, round_, self.to, self.data, deadline=deadline)


class Contract:
    def __init__(self, node: Node, name: str, address: str) -> None:
        self.address = address
        self._node, self._abi = node, artifacts()[name].abi

    def read(self, function: str, *args: Any, block: int | None = None, sender: str | None = None) -> Any:
        answer = self._node.call(self.address, self._abi.encode(function, *args), sender=sender, block=block)
        return self._abi.decode(function, answer)

    def call(self, function: str, *args: Any) -> Call:
        return Call(self.address, self._abi.encode(function, *args))
