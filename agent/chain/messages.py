"""What nodes answer, checked on the way in. Hashes are lower-case `0x` strings and addresses are checksummed."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel
from pydantic.dataclasses import dataclass

from agent.chain.abi import checksum

Quantity = Annotated[int, BeforeValidator(lambda value: int(value, 16) if isinstance(value, str) else value)]
Data = Annotated[bytes, BeforeValidator(lambda value: bytes.fromhex(value[2:]) if isinstance(value, str) else value)]
Hash = Annotated[str, StringConstraints(pattern=r"^0x[0-9a-fA-F]{64}$", to_lower=True)]
Address = Annotated[str, AfterValidator(checksum)]

_WIRE = ConfigDict(alias_generator=to_camel, validate_by_name=True)


@dataclass(frozen=True, config=_WIRE)
class Block:
    number: Quantity
    hash: Hash
    timestamp: Quantity
    gas_limit: Quantity = 0
    base_fee_per_gas: Quantity = 0


@dataclass(frozen=True, config=_WIRE)
class Log:
    address: Address
    topics: tuple[Data, ...]
    data: Data
    block_number: Quantity
    log_index: Quantity
    tx_hash: Annotated[Hash, Field(alias="transactionHash")]
    removed: bool = False


@dataclass(frozen=True, config=_WIRE)
class Inclusion:
    """A node's receipt: where a transaction is now, confirmed or not."""

    tx_hash: Annotated[Hash, Field(alias="transactionHash")]
    status: Quantity
    block_number: Quantity
    block_hash: Hash
    gas_used: Quantity
    logs: tuple[Log, ...]
