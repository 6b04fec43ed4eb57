"""Reads `battle.toml`, and says in one line what is wrong with it."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from agent.errors import MettleError
from agent.settings.battle import BattleSettings
from agent.settings.presets import PRESETS
from agent.units import format_duration

MAX_FILE_BYTES = 1_000_000
DEFAULT_PRESET = "arena"


def load_settings(path: Path | None, **flags: Any) -> BattleSettings:
    """The file's settings, or the defaults. A flag that is not None overrides the key of its name."""
    given = read_toml(path) | {key: value for key, value in flags.items() if value is not None}
    return build_settings(given, str(path) if path else "settings")


def read_toml(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise MettleError(f"{path} is over {MAX_FILE_BYTES:,} bytes, too large for a settings file")
        return tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise MettleError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise MettleError(f"{path} is not UTF-8 text, which TOML requires; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise MettleError(f"{path} is not valid TOML: {error}") from error


def build_settings(given: dict[str, Any], origin: str) -> BattleSettings:
    """Apply the preset. Listed agents replace its roster, and inherit from the preset agent of the same name."""
    name = given.get("preset", DEFAULT_PRESET)
    if not isinstance(name, str) or name not in PRESETS:
        raise MettleError(f"{origin}: preset must be {' or '.join(PRESETS)}")
    data = {"preset": name, "round": format_duration(PRESETS[name].round_seconds), **given}
    try:
        round_seconds = BattleSettings.model_validate({**data, "agents": [{"name": "any"}]}).round
        roster = {agent.name: agent.model_dump(exclude_unset=True) for agent in PRESETS[name].roster(round_seconds)}
        listed = data.get("agents", list(roster.values()))
        if isinstance(listed, list):
            listed = [_overlay(roster.get(_name_of(agent)), agent) for agent in listed]
        return BattleSettings.model_validate({**data, "agents": listed})
    except ValidationError as error:
        raise MettleError(f"{origin}: {explain(error, BattleSettings)}") from None


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """The first fault, by the key that has it. A misspelt key comes first, since it also makes one seem missing."""
    fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    where = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
    if fault["type"] == "extra_forbidden":
        return f"{where} is not a setting{_suggestion(fault, model)}"
    what = fault["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list")
    return f"{where}: {what}" if where else what


def _suggestion(fault: ErrorDetails, model: type[BaseModel]) -> str:
    *tables, key = (part for part in fault["loc"] if isinstance(part, str))
    for table in tables:
        model = next(_models_in(model.model_fields[table].annotation))
    close = difflib.get_close_matches(key.lower(), model.model_fields, 1)
    return f"; did you mean {close[0]}?" if close else f"; the keys here are {', '.join(model.model_fields)}"


def _models_in(annotation: Any) -> Any:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _name_of(agent: object) -> str:
    return str(agent.get("name", "")).strip() if isinstance(agent, dict) else ""


def _overlay(base: Any, over: Any) -> Any:
    if not isinstance(base, dict) or not isinstance(over, dict):
        return over
    return base | {key: _overlay(base.get(key), value) for key, value in over.items()}
