"""A brain that asks a language model."""

from agent.brain.answer import failure, read_reply
from agent.brain.base import Model, Situation
from agent.brain.prompt import decision_prompt
from agent.decision import Proposal, Source, Status


class ModelBrain:
    """No rule ever stands in for the model: a round that it fails is cash, with the cause."""

    source = Source.MODEL

    def __init__(self, model: Model) -> None:
        self.label = model.name
        self._model = model

    def decide(self, situation: Situation) -> Proposal:
        # Give up a little early, so that a call that times out is recorded before the round moves on.
        timeout_seconds = max(0.9 * situation.timeout_seconds, situation.timeout_seconds - 0.5)
        call = self._model.ask(decision_prompt(situation), now=situation.now, timeout_seconds=timeout_seconds)
        if call.status is not Status.DECIDED:
            return failure(call.status, call.error)._replace(call=call)
        return read_reply(call.reply, situation.market)._replace(call=call)
