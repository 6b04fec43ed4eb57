import pytest
from eth_abi import encode

from agent.chain.abi import Abi, explain_revert
from agent.chain.errors import RevertError
from agent.errors import MettleError

ADDRESS = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266"
ROWS = {"type": "tuple[]", "components": [{"type": "address[2]"}, {"type": "uint8"}]}
ABI = Abi(
    [
        {"type": "constructor", "inputs": [{"type": "uint256"}]},
        {"type": "function", "name": "transfer", "inputs": [{"type": "address"}, {"type": "uint256"}], "outputs": []},
        {"type": "function", "name": "rows", "inputs": [], "outputs": [ROWS]},
        {"type": "function", "name": "rows", "inputs": [{"type": "bool"}], "outputs": [ROWS, {"type": "bool"}]},
        {"type": "error", "name": "Denied", "inputs": [{"type": "address"}, {"type": "bytes2[]"}]},
    ]
)
DENIED = next(iter(ABI.errors))


def test_a_call_is_its_selector_and_arguments():
    assert ABI.encode("transfer", ADDRESS, 1).hex() == f"a9059cbb{ADDRESS[2:].lower():0>64}{1:064x}"
    assert ABI.encode_constructor("0x6000", 2) == b"\x60\x00" + (2).to_bytes(32)
    assert Abi([]).encode_constructor(b"\x60") == b"\x60"


def test_answers_are_unwrapped_and_checksummed_at_any_depth():
    rows = (((ADDRESS, ADDRESS), 7),)
    assert ABI.decode("rows()", encode(["(address[2],uint8)[]"], [rows])) == rows
    assert ABI.decode("rows(bool)", encode(["(address[2],uint8)[]", "bool"], [rows, True])) == (rows, True)
    with pytest.raises(LookupError, match="2 functions"):
        ABI.encode("rows")


def test_values_and_answers_that_do_not_fit_are_clear_errors():
    with pytest.raises(MettleError, match="cannot take these values"):
        ABI.encode("transfer", ADDRESS, -1)
    with pytest.raises(MettleError, match="right contract"):
        ABI.decode("rows()", b"")


@pytest.mark.parametrize(
    ("data", "explanation", "name"),
    [
        (DENIED + encode(["address", "bytes2[]"], [ADDRESS, [b"\1\2"]]), f"Denied({ADDRESS}, [0x0102])", "Denied"),
        (DENIED, "Denied(unreadable arguments)", "Denied"),
        (bytes.fromhex("08c379a0") + encode(["string"], ["no\n\x1b[2J"]), r"Error(no \x1b[2J)", "Error"),
        (bytes.fromhex("4e487b71") + encode(["uint256"], [17]), "Panic(17)", "Panic"),
        (b"\1\2\3\4\5", "unknown error 0x01020304", ""),
        (b"", "no reason given", ""),
    ],
)
def test_a_revert_is_explained_by_name(data, explanation, name):
    assert explain_revert(data, [ABI]) == explanation
    assert RevertError(explanation, data).name == name
