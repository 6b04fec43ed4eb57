"""`deployed.json`: where an arena's contracts are."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from agent.chain.abi import checksum
from agent.errors import MettleError
from agent.settings import base
from agent.settings.load import MAX_FILE_BYTES, explain

Address = Annotated[base.Address, AfterValidator(checksum)]


class Addresses(BaseModel):
    """By the name of each contract. `StrategyVault` is the implementation that vaults are clones of."""

    IdentityRegistry: Address
    ReputationRegistry: Address
    ValidationRegistry: Address
    ReporterQuorum: Address
    Market: Address
    VaultFactory: Address
    StrategyVault: Address
    AIRunner: Address
    AllocationController: Address
    ArenaLens: Address


class Deployment(BaseModel):
    """The file also lists tokens and agents for people to read. Mettle asks the chain for those."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, frozen=True)

    chain_id: int = Field(gt=0, lt=2**63)
    deployment_block: int = Field(ge=0)
    contracts: Addresses


def load_deployment(path: Path) -> Deployment:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return Deployment.model_validate_json(file.read(MAX_FILE_BYTES))
    except OSError as error:
        raise MettleError(f"cannot read {path}, which holds the arena's addresses: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise MettleError(f"{path} is not UTF-8 text") from error
    except ValidationError as error:
        raise MettleError(f"{path}: {explain(error, Deployment)}") from None
