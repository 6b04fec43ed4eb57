"""What model servers send back, in the Anthropic and OpenAI formats. Neither SDK validates it."""

from decimal import Decimal
from typing import Annotated, NamedTuple

from pydantic import AliasChoices, BaseModel, Field

from agent.decision import Status

_Tokens = Annotated[int, Field(ge=0, le=100_000_000)]


class Usage(BaseModel):
    input_tokens: _Tokens | None = Field(None, validation_alias=AliasChoices("input_tokens", "prompt_tokens"))
    output_tokens: _Tokens | None = Field(None, validation_alias=AliasChoices("output_tokens", "completion_tokens"))
    cache_creation_input_tokens: _Tokens | None = None
    cache_read_input_tokens: _Tokens | None = None
    cost: Annotated[Decimal, Field(ge=0, le=1_000_000)] | object = Field(None, union_mode="left_to_right")
    """In dollars, from a gateway such as OpenRouter. Other servers put other things here."""

    @property
    def cost_usd(self) -> Decimal | None:
        return self.cost if isinstance(self.cost, Decimal) else None


class Outcome(NamedTuple):
    """How a request ended. `usage` is None when the server did not say."""

    status: Status
    error: str = ""
    text: str = ""
    usage: Usage | None = None
    answered: bool = False
    """The model itself produced this, so it can stand in for the same question later."""


NOTHING_USED = Usage(input_tokens=0, output_tokens=0)

_CUT_OFF = (Status.CUT_OFF, "the reply ran out of tokens; raise the brain's max_tokens")
_REFUSED = (Status.REFUSED, "the model refused to answer")
_BAD_ENDINGS = {
    "length": _CUT_OFF,
    "max_tokens": _CUT_OFF,
    "model_context_window_exceeded": (Status.CUT_OFF, "the reply ran out of the model's context"),
    "pause_turn": (Status.CUT_OFF, "the model paused before it had finished"),
    "refusal": _REFUSED,
    "content_filter": _REFUSED,
    "schema_enforcement_failed": (Status.MALFORMED, "the provider discarded the reply"),
    "error": (Status.PROVIDER_ERROR, "the provider failed partway through the reply"),
}


class _Block(BaseModel):
    type: str
    text: str = ""


def _outcome(content: str | list[_Block] | None, ending: str | None, usage: Usage | None) -> Outcome:
    text = "".join(b.text for b in content if b.type == "text") if isinstance(content, list) else content or ""
    status, error = _BAD_ENDINGS.get(ending or "", (Status.DECIDED, ""))
    return Outcome(status, error, text, usage, answered=status is not Status.PROVIDER_ERROR)


class AnthropicMessage(BaseModel):
    content: list[_Block]
    stop_reason: str | None = None
    usage: Usage | None = None

    def outcome(self) -> Outcome:
        return _outcome(self.content, self.stop_reason, self.usage)


class _ChatMessage(BaseModel):
    content: str | list[_Block] | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _ChatMessage
    finish_reason: str | None = None


class ChatCompletion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: Usage | None = None

    def outcome(self) -> Outcome:
        choice = self.choices[0]
        if choice.message.refusal:
            return _outcome(choice.message.refusal, "refusal", self.usage)
        return _outcome(choice.message.content, choice.finish_reason, self.usage)
