"""Keys: from the environment, from an encrypted keystore, or anvil's well-known ones."""

import re
from functools import cache
from pathlib import Path

from eth_account import Account
from eth_account.signers.local import LocalAccount

from agent.errors import MettleError
from agent.settings.network import LOCAL_CHAIN_ID
from agent.text import keep_secret, read_secret

# Public knowledge: the first accounts of the mnemonic "test test ... junk", which is slow to derive from.
LOCAL_KEYS = (
    "0xac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80",
    "0x59c6995e998f97a5a0044966f0945389dc9e86dae88c7a8412f4603b6b78690d",
    "0x5de4111afa1a4b94908f83103eb1f1706367c2e68ca870fc3fb9a804cdab365a",
    "0x7c852118294e51e653712a81e05800f419141751be58f605c371e15141b007a6",
    "0x47e179ec197488593b187f80a00eb0da91f1b9d0b13f8733639f19c30a34926a",
    "0x8b3a350cf5c34c9194ca85829a2df0ec3153be0318b5e2d3348e872092edffba",
    "0x92db14e403b83dfe3df233f83dfa3a0d7096f21ca9b0d6d6b8d88b2b4ec1564e",
    "0x4bbbf85ce3377467afe5d46f804f221813b2bb87f24d81f60f1fcdbf7cbf4356",
    "0xdbda1821b80551c9d65939329250298aa3472ba22feea921c0cf5d620ea67b97",
    "0x2a871d0798f97d79848a013d4936a73bf4cc922c825d33c1cf7073dff6d409c6",
)
_HEX_KEY = re.compile(r"(?:0[xX])?([0-9a-fA-F]{64})")
_LARGEST_KEYSTORE_BYTES = 100_000


@cache
def local_key(index: int) -> LocalAccount:
    """One of the ten funded accounts of a local chain."""
    account: LocalAccount = Account.from_key(LOCAL_KEYS[index])
    return account


def load_key(variable: str, purpose: str, chain_id: int) -> LocalAccount:
    """The key in `variable`: hex, or the path of a keystore whose password is in `<variable>_PASSWORD`."""
    return _load(read_secret(variable, purpose), variable, chain_id)


def load_keys(variable: str, purpose: str, chain_id: int) -> list[LocalAccount]:
    """Like `load_key`, for a comma-separated list."""
    entries = [keep_secret(entry.strip()) for entry in read_secret(variable, purpose).split(",") if entry.strip()]
    accounts = [_load(entry, variable, chain_id) for entry in entries]
    if not accounts:
        raise MettleError(f"{variable} holds no key; it should hold {purpose}")
    if len({account.address for account in accounts}) < len(accounts):
        raise MettleError(f"{variable} holds the same key twice")
    return accounts


def _load(entry: str, variable: str, chain_id: int) -> LocalAccount:
    # No message quotes the entry or chains an error that might: a mistyped key is still nearly a key.
    match = _HEX_KEY.fullmatch(entry)
    key = keep_secret(match[1].lower() if match else _decrypt(entry, variable).hex())
    if chain_id != LOCAL_CHAIN_ID and f"0x{key}" in LOCAL_KEYS:
        raise MettleError(
            f"{variable} holds one of anvil's well-known keys, which anyone can use; "
            f"chain {chain_id} needs a key of your own (`cast wallet new` makes one)"
        )
    try:
        account: LocalAccount = Account.from_key(key)
    except ValueError:
        raise MettleError(f"{variable} holds a number that is not a valid private key") from None
    return account


def _decrypt(path: str, variable: str) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            keystore = file.read(_LARGEST_KEYSTORE_BYTES)
    except (OSError, RuntimeError):
        raise MettleError(
            f"{variable} holds neither a private key (64 hex digits) nor the path of a keystore that can be read"
        ) from None
    password = read_secret(f"{variable}_PASSWORD", f"the password of the keystore in {variable}")
    try:
        return bytes(Account.decrypt(keystore.decode("utf-8-sig"), password))
    except (ValueError, LookupError, TypeError, AttributeError, NotImplementedError) as error:
        if "MAC mismatch" in str(error):
            raise MettleError(f"{variable}_PASSWORD does not open the keystore in {variable}") from None
        raise MettleError(f"the file named in {variable} is not an encrypted JSON keystore") from None
