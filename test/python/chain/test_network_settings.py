import pytest
from pydantic import ValidationError

from agent.errors import MettleError
from agent.settings.network import GWEI, NetworkSettings

URL, OTHER = "https://a.example/v2/secret-0123", "http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("flag", "label", "chain_id", "urls"),
    [
        ([], "local", 31337, []),
        (["base-sepolia"], "base-sepolia", 84532, ["https://sepolia.base.org"]),
        ([f"{URL}, {OTHER}", URL], "rpc", None, [URL, OTHER]),
        (["mantle-sepolia", URL], "mantle-sepolia", 5003, [URL]),
    ],
)
def test_the_flag_takes_a_name_or_urls(flag, label, chain_id, urls):
    settings = NetworkSettings().with_flag(flag)
    assert (settings.label, settings.chain_id, settings.urls()) == (label, chain_id, urls)
    assert settings.is_local == (label == "local")
    assert (settings.explorer_url is not None) == label.endswith("sepolia")


def test_the_files_urls_are_kept_only_for_the_network_that_it_names():
    settings = NetworkSettings(name="base-sepolia", rpc_urls=[URL])
    assert settings.with_flag(["base-sepolia"]).urls() == [URL]
    assert URL not in settings.with_flag(["mantle-sepolia"]).urls()
    assert settings.with_flag(["local"]).is_local


@pytest.mark.parametrize("flag", [["mantle"], ["wss://a/secret"], ["http://a:secret"], ["local", URL], ["local"] * 2])
def test_a_bad_flag_is_refused_without_being_quoted(flag):
    with pytest.raises(MettleError, match="--network takes") as caught:
        NetworkSettings().with_flag(flag)
    assert "secret" not in str(caught.value)


def test_urls_come_from_the_environment(monkeypatch):
    settings = NetworkSettings(rpc_urls_env="METTLE_RPC")
    monkeypatch.setenv("METTLE_RPC", f"{URL},{OTHER}")
    assert (settings.is_local, settings.urls()) == (False, [URL, OTHER])
    monkeypatch.setenv("METTLE_RPC", "a.example")
    with pytest.raises(MettleError, match="METTLE_RPC: an RPC URL looks like"):
        settings.urls()


def test_urls_are_never_dumped_or_quoted():
    settings = NetworkSettings(rpc_urls=[URL], max_fee_gwei=0.5)
    assert "secret" not in settings.model_dump_json() + repr(settings)
    assert NetworkSettings(**settings.model_dump(mode="json")).policy(1) == settings.policy(1)
    with pytest.raises(ValidationError) as caught:
        NetworkSettings(name=URL)
    assert "secret" not in str(caught.value)


def test_defaults_follow_the_chain_that_is_found():
    by_url = NetworkSettings(rpc_urls=[URL])
    assert [by_url.policy(chain).confirmations for chain in (31337, 5003, 84532, 1)] == [0, 5, 50, 6]
    assert NetworkSettings(confirmations=0, max_fee_gwei=0.5, low_balance=0).policy(5003) == (0, GWEI // 2, 30, 0)
