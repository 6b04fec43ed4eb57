"""What all settings have in common."""

import re
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    field_validator,
)

from agent.units import format_duration, parse_duration


class Section(BaseModel):
    """A table of `battle.toml`. An unknown key is an error, and an error never quotes a value, which may be a key."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, str_strip_whitespace=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_no_number(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("this cannot be true or false")
        return value


def spelt(pattern: str, rule: str) -> AfterValidator:
    """Text must match the pattern. If it does not, the error gives the rule in words."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(rule)
        return text

    return AfterValidator(check)


def _seconds(value: object) -> int:
    if not isinstance(value, str):
        raise ValueError('a duration needs a unit and quotes, like "15m" or "4h"')
    return parse_duration(value)


Duration = Annotated[int, BeforeValidator(_seconds), PlainSerializer(format_duration), Field(lt=2**32)]
"""Seconds, written like "4h"."""

Address = Annotated[str, spelt("0x[0-9a-fA-F]{40}", "an address is 0x and 40 hex digits")]
EnvName = Annotated[str, spelt("[A-Za-z_][A-Za-z0-9_]{0,62}", "give the name of an environment variable, like MY_KEY")]
"""The name of an environment variable. Settings name secrets and never hold them."""
