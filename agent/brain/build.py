"""Makes brains and models from settings. Only `check_model` uses the network."""

from decimal import Decimal

from agent.brain.base import Brain, Model, Prompt
from agent.brain.calls import CallLog, MemoryCalls
from agent.brain.custom import CustomBrain
from agent.brain.language import ModelBrain
from agent.brain.rules import RuleBrain
from agent.decision import Status
from agent.errors import MettleError
from agent.settings.brain import BrainSettings

_CHECK = Prompt("You are checking a connection.", "Answer with the one word OK.")
_CHECK_SECONDS = 60
_USUAL_INPUT_TOKENS, _USUAL_OUTPUT_TOKENS = 700, 150


def build_model(settings: BrainSettings, log: CallLog, *, reuse: bool = False) -> Model | None:
    """None for a provider with no model. With `reuse`, a question that `log` has seen answered is not asked again."""
    if not settings.uses_model:
        return None
    from agent.brain.metered import MeteredModel
    from agent.brain.providers import Anthropic, OpenAI

    provider = OpenAI(settings) if settings.provider == "openai" else Anthropic(settings)
    return MeteredModel(settings, provider.send, log, reuse=reuse)


def build_brain(settings: BrainSettings, strategy: str, model: Model | None, *, backtest: bool = False) -> Brain:
    """In a backtest a rule gives no rationale, and a quick class gets no thread and so no deadline."""
    if settings.import_path is not None:
        return CustomBrain(settings.import_path, backtest=backtest)
    if not settings.uses_model:
        return RuleBrain(strategy, explains=not backtest)
    if model is None:
        raise ValueError(f"provider {settings.provider} needs the model from build_model")
    return ModelBrain(model)


def check_model(settings: BrainSettings) -> str | None:
    """Make one test call, or load the user's class, and say what is wrong. None when all is well."""
    try:
        model = build_model(settings, MemoryCalls())
        if model is None:
            build_brain(settings, "momentum", None)
            return None
    except MettleError as error:
        return str(error)
    call = model.ask(_CHECK, now=0, timeout_seconds=_CHECK_SECONDS)
    if call.status is not Status.DECIDED:
        return call.error
    return None if call.reply.strip() else "the model's reply was empty"


def estimate_cost_usd(settings: BrainSettings, calls: int) -> Decimal:
    """What this many decisions of usual length cost, before any budget or stored reply. Thinking models cost more."""
    if not settings.uses_model:
        return Decimal(0)
    return calls * settings.cost_usd(_USUAL_INPUT_TOKENS, min(_USUAL_OUTPUT_TOKENS, settings.max_tokens))
