"""EIP-1559 fees under a cap, and transactions signed with them."""

from typing import Any, NamedTuple

from eth_account.signers.local import LocalAccount
from eth_account.typed_transactions.typed_transaction import TypedTransaction
from hexbytes import HexBytes

from agent.settings.network import GWEI


class Fees(NamedTuple):
    max_fee_wei: int
    tip_wei: int

    @classmethod
    def offer(cls, base_fee_wei: int, tip_wei: int, cap_wei: int) -> "Fees":
        """Enough for the base fee to double. What is not needed is not charged."""
        max_fee_wei = min(cap_wei, 2 * base_fee_wei + tip_wei)
        return cls(max_fee_wei, min(tip_wei, max_fee_wei))

    def outbid(self, market: "Fees", cap_wei: int) -> "Fees | None":
        """Fees for a replacement, or None when the cap forbids one: nodes want both parts a tenth higher."""
        least = Fees(*(wei * 11 // 10 + 1 for wei in self))
        if least.max_fee_wei > cap_wei:
            return None
        max_fee_wei = min(cap_wei, max(market.max_fee_wei, self.max_fee_wei * 5 // 4 + 1))
        return Fees(max_fee_wei, min(max_fee_wei, max(market.tip_wei, self.tip_wei * 5 // 4 + 1)))


class Unsigned(NamedTuple):
    chain_id: int
    nonce: int
    to: str | None
    data: bytes
    gas: int
    fees: Fees

    @classmethod
    def from_raw(cls, raw: bytes) -> "Unsigned":
        tx = TypedTransaction.from_bytes(HexBytes(raw)).as_dict()
        to = f"0x{bytes(tx['to']).hex()}" if tx["to"] else None
        fees = Fees(tx["maxFeePerGas"], tx["maxPriorityFeePerGas"])
        return cls(tx["chainId"], tx["nonce"], to, bytes(tx["data"]), tx["gas"], fees)

    def sign(self, account: LocalAccount) -> tuple[str, bytes]:
        """The transaction's hash and its bytes."""
        fields: dict[str, Any] = {
            "type": 2,
            "chainId": self.chain_id,
            "nonce": self.nonce,
            "to": bytes.fromhex(self.to[2:]) if self.to else b"",
            "data": self.data,
            "gas": self.gas,
            "maxFeePerGas": self.fees.max_fee_wei,
            "maxPriorityFeePerGas": self.fees.tip_wei,
        }
        signed = account.sign_transaction(fields)
        return signed.hash.to_0x_hex(), bytes(signed.raw_transaction)


def in_gwei(wei: int) -> str:
    return f"{wei / GWEI:g} gwei"
