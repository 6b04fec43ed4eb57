"""What can go wrong between a call and its receipt."""

from agent.errors import MettleError


class NodeError(MettleError):
    """No endpoint gave a usable answer."""


class RefusedError(NodeError):
    """A node understood a request and turned it down, so asking again as it is will not help."""

    def __init__(self, message: str, reason: str, data: object = None) -> None:
        super().__init__(message)
        self.reason = reason.lower()
        self.data = data

    def says(self, *phrases: str) -> bool:
        """Clients agree on no error codes, so their words are all that there is to go by."""
        return any(phrase in self.reason for phrase in phrases)


class RevertError(MettleError):
    """A contract refused a call. `name` is the error's name, or empty when it has none that is known."""

    def __init__(self, explanation: str, data: bytes = b"") -> None:
        super().__init__(f"the call reverted: {explanation}")
        self.data = data
        self.name = explanation.partition("(")[0] if "(" in explanation else ""


class TooMuchGasError(MettleError):
    """A call needs more gas than one transaction may use. Nothing was sent."""


class StuckError(MettleError):
    """A transaction was not confirmed in time. If it was signed, it stays in the journal and is finished later."""


class UnconfirmedError(StuckError):
    """The wait ended with the transaction in a block, and only its confirmations to come."""
