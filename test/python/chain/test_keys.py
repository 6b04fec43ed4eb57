import json
import traceback

import pytest
from eth_account import Account
from support.nodes import separate_anvil

from agent.chain.keys import LOCAL_KEYS, load_key, load_keys, local_key
from agent.errors import MettleError
from agent.text import redact

OWN = "1b" * 32
ADDRESS = Account.from_key(OWN).address


@pytest.fixture
def keystore(tmp_path):
    def write(key):
        path = tmp_path / "key.json"
        path.write_text(json.dumps(Account.encrypt(key, "open sesame", kdf="pbkdf2", iterations=2)))
        return str(path)

    return write


def test_local_keys_are_anvils_accounts():
    with separate_anvil() as anvil:
        assert [local_key(index).address.lower() for index in range(10)] == anvil.rpc("eth_accounts")


@pytest.mark.parametrize("value", [OWN, f"0x{OWN}", f" 0X{OWN.upper()}\r\n"])
def test_a_hex_key_is_read_and_kept_secret(monkeypatch, value):
    monkeypatch.setenv("METTLE_KEY", value)
    assert load_key("METTLE_KEY", "a key", 5003).address == ADDRESS
    assert OWN not in redact(f"0x{OWN}")


def test_a_keystore_is_opened_with_its_password(monkeypatch, keystore):
    monkeypatch.setenv("METTLE_KEY", keystore(OWN))
    with pytest.raises(MettleError, match="METTLE_KEY_PASSWORD is not set"):
        load_key("METTLE_KEY", "a key", 5003)
    monkeypatch.setenv("METTLE_KEY_PASSWORD", "open barley")
    with pytest.raises(MettleError, match="does not open"):
        load_key("METTLE_KEY", "a key", 5003)
    monkeypatch.setenv("METTLE_KEY_PASSWORD", "open sesame")
    assert load_key("METTLE_KEY", "a key", 5003).address == ADDRESS


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b'{"version": 3}', b"\xff\xfe", OWN.encode()])
def test_a_file_that_is_no_keystore_is_named_as_such(monkeypatch, tmp_path, content):
    (tmp_path / "key").write_bytes(content)
    monkeypatch.setenv("METTLE_KEY", str(tmp_path / "key"))
    monkeypatch.setenv("METTLE_KEY_PASSWORD", "open sesame")
    with pytest.raises(MettleError, match="not an encrypted JSON keystore"):
        load_key("METTLE_KEY", "a key", 5003)


@pytest.mark.parametrize("value", [OWN[:-1], OWN * 9, "ff" * 32, "00" * 32, "twelve words of a mnemonic"])
def test_a_bad_key_is_refused_without_being_quoted(monkeypatch, value):
    monkeypatch.setenv("METTLE_KEY", value)
    with pytest.raises(MettleError, match="METTLE_KEY holds") as caught:
        load_key("METTLE_KEY", "a key", 5003)
    assert value not in "".join(traceback.format_exception(caught.value))


def test_well_known_keys_work_on_a_local_chain_only(monkeypatch, keystore):
    monkeypatch.setenv("METTLE_KEYS_PASSWORD", "open sesame")
    for known in (LOCAL_KEYS[9].upper(), keystore(LOCAL_KEYS[9])):
        monkeypatch.setenv("METTLE_KEYS", f"{OWN}, {known},")
        assert [key.address for key in load_keys("METTLE_KEYS", "keys", 31337)] == [ADDRESS, local_key(9).address]
        with pytest.raises(MettleError, match="well-known"):
            load_keys("METTLE_KEYS", "keys", 5003)


@pytest.mark.parametrize(("value", "message"), [(f"{OWN},0x{OWN}", "twice"), (",", "no key")])
def test_a_list_needs_distinct_keys(monkeypatch, value, message):
    monkeypatch.setenv("METTLE_KEYS", value)
    with pytest.raises(MettleError, match=message):
        load_keys("METTLE_KEYS", "keys", 5003)
