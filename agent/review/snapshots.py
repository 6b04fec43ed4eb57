"""A `Tactics` and a `Vault` as JSON. Amounts are written as text, which no database or client rounds."""

from dataclasses import fields
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from agent.decision import Leg, Legs
from agent.ledger import Evidence, Rails, Vault
from agent.risk import Params, Tactics
from agent.units import Grid

Json = dict[str, Any]

_VAULT_INTEGERS = ("managed_usd", "tradable_usd", "supply", "epoch_round", "open_price", "day", "day_open_price")
_EVIDENCE_INTEGERS = tuple(field.name for field in fields(Evidence))


def dump_tactics(tactics: Tactics) -> Json:
    return {
        "params": tactics.params._asdict(),
        "assets": sorted(tactics.assets),
        "max_leg_bps": tactics.max_leg_bps,
        "round_seconds": tactics.round_seconds,
        "position": [list(leg) for leg in tactics.position],
        "decided_round": tactics.decided_round,
        "left_in_round": dict(tactics.left_in_round),
    }


def load_tactics(state: Json) -> Tactics:
    return Tactics(
        Params(**state["params"]),
        tuple(state["assets"]),
        state["max_leg_bps"],
        state["round_seconds"],
        _legs(state["position"]),
        state["decided_round"],
        dict(state["left_in_round"]),
    )


def dump_vault(vault: Vault) -> Json:
    return {
        "grid": list(vault.grid),
        "fee_bps": vault.fee_bps,
        "rails": list(vault.rails),
        "legs": [list(leg) for leg in vault.legs],
        "holdings": [[asset, str(units)] for asset, units in vault.holdings],
        "epoch_decided": vault.epoch_decided,
        "evidence": {name: str(getattr(vault.evidence, name)) for name in _EVIDENCE_INTEGERS},
        **{name: str(getattr(vault, name)) for name in _VAULT_INTEGERS},
    }


def load_vault(state: Json) -> Vault:
    vault = Vault(Grid(*state["grid"]), state["fee_bps"], Rails(*state["rails"]))
    vault.legs = _legs(state["legs"])
    vault.holdings = [(asset, int(units)) for asset, units in state["holdings"]]
    vault.epoch_decided = state["epoch_decided"]
    vault.evidence = Evidence(**{name: int(value) for name, value in state["evidence"].items()})
    for name in _VAULT_INTEGERS:
        setattr(vault, name, int(state[name]))
    return vault


SavedVault = Annotated[Vault, PlainValidator(load_vault), PlainSerializer(dump_vault)]
"""A vault as a field of something that pydantic saves."""


def _legs(pairs: list[Any]) -> Legs:
    return tuple(Leg(*pair) for pair in pairs)
