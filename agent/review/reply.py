"""Reads a model's review: tolerant of its form, strict about its values."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from agent.brain.reply import Number, ReplyError, extract_object
from agent.decision import Status
from agent.review.records import Advice, Dossier, clamp, format_value
from agent.risk import Params
from agent.text import tidy

MAX_REASONING_CHARS = 1_000
MAX_TAUNT_CHARS = 200
_NESTS = ("params", "parameters", "new_params", "new_parameters")


class _Reply(BaseModel):
    trade_amount: Number | None = Field(None, validation_alias=AliasChoices("trade_amount", "tradeAmount"))
    cooldown_hours: Number | None = Field(None, validation_alias=AliasChoices("cooldown_hours", "cooldownHours"))
    max_positions: Number | None = Field(None, validation_alias=AliasChoices("max_positions", "maxPositions"))
    interval_ms: Number | None = Field(None, validation_alias=AliasChoices("interval_ms", "intervalMs"))
    reasoning: str | None = Field(None, validation_alias=AliasChoices("reasoning", "rationale", "reason"))
    taunt: str | None = Field(None, validation_alias=AliasChoices("taunt", "message", "troll_box", "trollbox"))


def read_advice(text: str, dossier: Dossier) -> Advice:
    """A parameter that is left out keeps its value, and one out of bounds is clamped. Raises `ReplyError`."""
    reply = _validated(extract_object(text, (*Params._fields, *_NESTS, "reasoning")))
    asked = {name: value for name in Params._fields if (value := getattr(reply, name)) is not None}
    if not asked and dossier.trial_lead_wad is None:
        raise ReplyError(Status.MALFORMED, "it gives no parameter")

    values: dict[str, Any] = {}
    warnings = []
    for name, value in asked.items():
        current = getattr(dossier.params, name)
        if current is not None and format_value(value) == format_value(current):
            continue  # as the prompt spelt it
        if dossier.trial_lead_wad is not None:
            warnings.append(f"{name} {format_value(value)} was ignored: a trial is running")
        elif name not in dossier.bounds:
            warnings.append(f"{name} {format_value(value)} was ignored: this agent sizes by conviction")
        else:
            values[name] = clamp(name, value, dossier.bounds)
            if values[name] != value:
                warnings.append(f"{name} {format_value(value)} was clamped to {format_value(values[name])}")

    reasoning, taunt = _words(reply.reasoning), _words(reply.taunt)
    if reasoning and reasoning in taunt:
        taunt = ""
        warnings.append("the taunt was dropped: it would have shown the reasoning to rivals")
    return Advice(
        dossier.params._replace(**values),
        tidy(reasoning, MAX_REASONING_CHARS) or "The model gave no reasoning.",
        tidy(taunt, MAX_TAUNT_CHARS),
        tuple(warnings),
    )


def _validated(found: dict[str, Any]) -> _Reply:
    nested: dict[str, Any] = next((found[key] for key in _NESTS if isinstance(found.get(key), dict)), {})
    try:
        return _Reply.model_validate(found | nested)
    except ValidationError as error:
        first = error.errors()[0]
        raise ReplyError(Status.MALFORMED, f"{first['loc'][0]}: {first['msg']}") from None


def _words(text: str | None) -> str:
    """Nothing, if the model only echoed the dots of the prompt's form."""
    return text.strip() if text and text.strip(" .…") else ""
