"""Where contracts land. It is apart from `agent.chain`, which a backtest should not have to import."""

FACTORY_NONCE = 7
"""The deployer's, at which it makes the VaultFactory."""
_FIRST_VAULT_NONCE = 3
_LOCAL_DEPLOYER = "0xf39fd6e51aad88f6f4ce6ab8827279cfffb92266"


def created_address(creator: str, nonce: int) -> str:
    """In lower case, the contract that a key or a contract makes with this nonce."""
    import rlp  # type: ignore[import-untyped]
    from eth_hash.auto import keccak

    return f"0x{keccak(rlp.encode([bytes.fromhex(creator[2:]), nonce]))[12:].hex()}"


def local_vault(place: int) -> str:
    """On the chain that Mettle starts itself, the vault that is launched in this place, counting from 0."""
    return created_address(created_address(_LOCAL_DEPLOYER, FACTORY_NONCE), _FIRST_VAULT_NONCE + place)
