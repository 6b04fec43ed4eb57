"""Encodes calls and decodes answers and errors, with each codec built once."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any

from eth_abi.abi import decode, encode
from eth_abi.exceptions import DecodingError, EncodingError
from eth_utils.abi import collapse_if_tuple
from eth_utils.address import to_checksum_address
from eth_utils.crypto import keccak

from agent.errors import MettleError
from agent.text import one_line

Entry = dict[str, Any]
_LONGEST_ARGUMENTS = 300


@lru_cache(maxsize=4096)
def checksum(address: str) -> str:
    return to_checksum_address(address)


def _checksummer(parameter: Entry) -> Callable[[Any], Any] | None:
    """What checksums the addresses in a decoded value; None when it holds none, so that it need not be walked."""
    kind = parameter["type"]
    if kind.endswith("]"):
        each = _checksummer({**parameter, "type": kind[: kind.rindex("[")]})
        return None if each is None else lambda items: tuple(map(each, items))
    if kind == "tuple":
        fields = [_checksummer(component) for component in parameter["components"]]
        if any(fields):
            return lambda items: tuple(fix(item) if fix else item for fix, item in zip(fields, items, strict=True))
    return checksum if kind == "address" else None


class _Codec:
    """For one list of parameters."""

    def __init__(self, parameters: Sequence[Entry]) -> None:
        self.types = [collapse_if_tuple(parameter) for parameter in parameters]
        self._checksum = _checksummer({"type": "tuple", "components": parameters})

    def decode(self, data: bytes) -> tuple[Any, ...]:
        values = decode(self.types, data)
        return self._checksum(values) if self._checksum else values


class _Member:
    """A function, error or constructor."""

    def __init__(self, entry: Entry) -> None:
        self.name: str = entry.get("name", "constructor")
        self.inputs = _Codec(entry.get("inputs", ()))
        self.outputs = _Codec(entry.get("outputs", ()))
        self.signature = f"{self.name}({','.join(self.inputs.types)})"

    @cached_property
    def selector(self) -> bytes:
        return keccak(text=self.signature)[:4]

    def encode(self, args: Sequence[Any]) -> bytes:
        try:
            return encode(self.inputs.types, args)
        except EncodingError as error:
            raise MettleError(f"{self.signature} cannot take these values: {one_line(str(error))}") from error


class Abi:
    """One contract's interface. A function goes by its name or, when overloaded, its signature."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._functions: dict[str, _Member] = {}

    def encode(self, function: str, *args: Any) -> bytes:
        member = self._function(function)
        return member.selector + member.encode(args)

    def decode(self, function: str, data: bytes) -> Any:
        """A single output is unwrapped. Structs and arrays are tuples, and addresses are checksummed."""
        try:
            values = self._function(function).outputs.decode(data)
        except (DecodingError, UnicodeDecodeError, OverflowError) as error:
            raise MettleError(
                f"the answer to {function} ({len(data)} bytes) cannot be read; is the right contract at that address?"
            ) from error
        return values[0] if len(values) == 1 else values

    def encode_constructor(self, bytecode: bytes | str, *args: Any) -> bytes:
        code = bytes.fromhex(bytecode.removeprefix("0x")) if isinstance(bytecode, str) else bytecode
        return code + next(iter(self._members("constructor")), _Member({})).encode(args)

    @cached_property
    def errors(self) -> dict[bytes, _Member]:
        return {member.selector: member for member in self._members("error")}

    def _members(self, kind: str) -> list[_Member]:
        return [_Member(entry) for entry in self._entries if entry["type"] == kind]

    def _function(self, key: str) -> _Member:
        if key not in self._functions:
            found = [member for member in self._members("function") if key in (member.name, member.signature)]
            if len(found) != 1:
                raise LookupError(f"{key} names {len(found)} functions, not one")
            self._functions[key] = found[0]
        return self._functions[key]


_SOLIDITY = Abi(
    [
        {"type": "error", "name": "Error", "inputs": [{"type": "string"}]},
        {"type": "error", "name": "Panic", "inputs": [{"type": "uint256"}]},
    ]
)


def explain_revert(data: bytes, abis: Iterable[Abi]) -> str:
    """`ErrorName(args)`, or as much as can be said."""
    if not data:
        return "no reason given"
    for abi in (_SOLIDITY, *abis):
        if error := abi.errors.get(data[:4]):
            try:
                arguments = ", ".join(map(_show, error.inputs.decode(data[4:])))
            except (DecodingError, UnicodeDecodeError, OverflowError):
                arguments = "unreadable arguments"
            return f"{error.name}({one_line(arguments[:_LONGEST_ARGUMENTS])})"
    return f"unknown error 0x{data[:4].hex()}"


def _show(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_show, value))}]"
    return f"0x{value.hex()}" if isinstance(value, bytes) else str(value)
