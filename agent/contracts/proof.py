"""The EIP-712 message that reporters sign, and the proof that `Market.mark` takes."""

from collections.abc import Mapping, Sequence

from eth_abi.abi import encode
from eth_account.messages import SignableMessage, encode_typed_data

from agent.contracts.deployment import Deployment

_FIELDS = {"market": "address", "round": "uint32", "observedAt": "uint256", "prices": "uint256[]"}
_TYPES = {"Mark": [{"name": name, "type": kind} for name, kind in _FIELDS.items()]}


def mark_message(deployment: Deployment, boundary: int, observed_at: int, prices: Sequence[int]) -> SignableMessage:
    """Built here and never asked of the node, so that a reporter knows what it signs."""
    addresses = deployment.contracts
    domain = {
        "name": "MettleReporters",
        "version": "1",
        "chainId": deployment.chain_id,
        "verifyingContract": addresses.ReporterQuorum,
    }
    mark = dict(zip(_FIELDS, (addresses.Market, boundary, observed_at, list(prices)), strict=True))
    return encode_typed_data(domain, _TYPES, mark)


def mark_proof(observed_at: int, prices: Sequence[int], signatures: Mapping[str, bytes]) -> bytes:
    """`signatures` is by reporter."""
    ascending = [signatures[reporter] for reporter in sorted(signatures, key=str.lower)]
    return encode(["uint256", "uint256[]", "bytes[]"], [observed_at, prices, ascending])
