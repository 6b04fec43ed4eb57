"""One agent's reviews, versions, trials and twin."""

import logging
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import replace
from math import isfinite
from typing import NamedTuple

from agent.brain.base import Model, Profile
from agent.decision import Proposal, Source
from agent.errors import MettleError
from agent.ledger import Boundary, Crossing, Prices, Rails, Vault
from agent.review import rules
from agent.review.consult import Hold, consult, hold
from agent.review.memory import Memory
from agent.review.records import (
    Advice,
    Archive,
    Dossier,
    Public,
    Review,
    ReviewStatus,
    RoundResult,
    Totals,
    format_change,
)
from agent.review.shadow import Book, Shadow, Trial
from agent.review.snapshots import Json
from agent.risk import Params, Tactics
from agent.settings.agent import AgentSettings
from agent.units import Grid, to_bps

log = logging.getLogger(__name__)

RULE_LABEL = "rules:review"
TRIAL_LABEL = "rules:trial"


class _Thinking(NamedTuple):
    answer: Future[Advice | Hold]
    may_change: bool


class Learner:
    """Each round: read `params`, decide, `observe`; at each boundary `cross`; then `poll`. Call all from one thread.

    `live` is the agent's own `Tactics`, which the learner only reads. With `background`, a model thinks in a thread
    of its own and a later `poll` commits its answer. Without it, `poll` returns when the review is over.
    """

    def __init__(
        self,
        profile: Profile,
        settings: AgentSettings,
        live: Tactics,
        grid: Grid,
        assets: Collection[str],
        capital_usd: int,
        model: Model | None,
        archive: Archive,
        *,
        background: bool,
    ) -> None:
        if settings.review is None:
            raise MettleError(f"{profile.name} has no review table, so it cannot learn")
        try:
            self._bounds = settings.review.bounds_for(settings.params, grid.round_seconds)
        except ValueError as error:
            raise MettleError(f"{profile.name}: {error}") from None
        self._profile, self._settings, self._live, self._grid = profile, settings.review, live, grid
        self._capital_usd, self._model, self._archive, self._background = capital_usd, model, archive, background
        self._closed = threading.Event()
        self._thinking: _Thinking | None = None
        self._judged_in_round: int | None = None

        params, rails = settings.params.as_params(), Rails(profile.max_leg_bps, profile.max_daily_loss_bps)
        twin, replica = (Book(Vault(grid, profile.fee_bps, rails)) for _ in range(2))
        tactics = Tactics(params, assets, profile.max_leg_bps, grid.round_seconds)
        self._memory = Memory(params, Shadow(tactics, twin), replica)

    @property
    def params(self) -> Params:
        return self._memory.params

    @property
    def version(self) -> int:
        """The version in force. A rollback brings back the earlier number."""
        return self._memory.version

    @property
    def versions_tried(self) -> int:
        return self._memory.versions_tried

    @property
    def twin(self) -> Vault:
        return self._memory.twin.book.vault

    def state(self) -> Json:
        return self._memory.dump()

    def restore(self, state: Json) -> None:
        """Go back to a saved state. A review that was under way starts again at the next `poll`."""
        self._memory, self._thinking, self._judged_in_round = Memory.load(state), None, None

    def close(self) -> None:
        """Stop reviewing, and drop a review that is under way. The twin can still cross boundaries."""
        self._closed.set()

    def observe(self, round_: int, proposal: Proposal | None) -> None:
        """Have the shadows decide a round that the live agent has just decided, or held (None)."""
        memory = self._memory
        if round_ <= memory.observed:
            return
        memory.observed = round_
        if proposal is None or self._live.decided_round == round_:
            memory.replica.sealed[round_] = self._live.position
        if proposal is None:
            proposal = memory.proposal()
        else:
            # JSON cannot hold a conviction that is not finite; risk treats these stand-ins just as it treats those.
            conviction = proposal.conviction if isfinite(proposal.conviction) else float(proposal.conviction > 0)
            memory.signal = (proposal.legs, conviction, proposal.status)
        memory.twin.decide(round_, proposal)
        if memory.trial:
            memory.trial.shadow.decide(round_, proposal)

    def missed(self, round_: int) -> None:
        """The decision for this round never reached the chain. The shadows lose theirs too, to keep the match fair."""
        memory = self._memory
        for book in (memory.replica, memory.twin.book, *([memory.trial.shadow.book] if memory.trial else [])):
            book.sealed.pop(round_, None)

    def cross(self, boundary: int, prices: Prices, state: Boundary, live: RoundResult | None) -> Crossing:
        """Take the shadows over a boundary, and return the twin's crossing. `live` is the round that ends here."""
        memory = self._memory
        if boundary <= memory.crossed:
            raise ValueError(f"boundary {boundary} was already crossed; restore the learner before repeating it")
        deposit_usd = 0
        if not memory.crossed:
            deposit_usd = self._capital_usd - memory.twin.book.vault.managed_usd
            memory.next_review_at = self._review_after(self._grid.boundary(boundary))
        memory.crossed = boundary
        if live:
            memory.recent, memory.overall = memory.recent.plus(live), memory.overall.plus(live)
        if memory.trial:
            memory.trial.cross(boundary, prices, state, live.return_wad if live else 0)
        memory.replica.cross(boundary, prices, state, deposit_usd)
        return memory.twin.cross(boundary, prices, state, deposit_usd)

    def poll(self, round_: int, now: int, context: Callable[[], Public]) -> list[Review]:
        """Judge a finished trial, start a review that is due, commit one that is over. Returns what it recorded."""
        if self._closed.is_set():
            return []
        verdict = self._judge(round_, now)
        review = self._review(round_, now, context)
        return [record for record in (verdict, review) if record]

    def _review_after(self, time: int) -> int:
        every = self._settings.every_seconds(self._grid.round_seconds)
        return time + every - (time - self._settings.offset) % every

    def _judge(self, round_: int, now: int) -> Review | None:
        memory, trial = self._memory, self._memory.trial
        if trial is None or memory.crossed <= trial.last_round or round_ == self._judged_in_round:
            return None
        self._judged_in_round = round_  # a verdict that cannot be saved is tried again once a round
        after = memory.after_verdict(trial)
        lead = f"{abs(to_bps(trial.lead_wad)):.1f} bps {'behind' if trial.lead_wad < 0 else 'ahead of'}"
        outcome = f"Version {memory.version} ended its trial {lead} version {trial.previous_version}"
        if trial.harmful:
            status, reasoning = ReviewStatus.ROLLED_BACK, f"{outcome}, more than chance explains: rolled back."
        else:
            status, reasoning = ReviewStatus.KEPT, f"{outcome}, with no clear sign of harm: kept."
        advice = Advice(after.params, reasoning, "")
        return self._commit(after, round_, now, status, Source.RULE, TRIAL_LABEL, advice)

    def _review(self, round_: int, now: int, context: Callable[[], Public]) -> Review | None:
        memory = self._memory
        if self._thinking is None:
            if now < memory.next_review_at or round_ <= memory.reviewed_round or not memory.overall.rounds:
                return None
            answer = self._start(now, context)
            if not isinstance(answer, Future):
                return self._finish(round_, now, answer, memory.trial is None)
            self._thinking = _Thinking(answer, memory.trial is None)
        if not self._thinking.answer.done():
            return None
        thinking, self._thinking = self._thinking, None
        return self._finish(round_, now, thinking.answer.result(), thinking.may_change)

    def _start(self, now: int, context: Callable[[], Public]) -> Advice | Hold | Future[Advice | Hold]:
        try:
            dossier = self._dossier(context())
        except Exception as error:
            return hold(self._profile.name, logging.ERROR, "the query failed", error)
        if self._model is None or not self._background:
            return self._think(dossier, now)
        answer: Future[Advice | Hold] = Future()
        # A daemon, so that a model that is still thinking does not keep the program from ending.
        threading.Thread(target=lambda: answer.set_result(self._think(dossier, now)), daemon=True).start()
        return answer

    def _dossier(self, public: Public) -> Dossier:
        memory = self._memory
        return Dossier(
            self._profile,
            memory.reviews,
            memory.params,
            self._bounds,
            memory.recent,
            memory.overall,
            memory.changes,
            memory.consecutive_holds,
            memory.trial.lead_wad if memory.trial else None,
            public,
        )

    def _think(self, dossier: Dossier, now: int) -> Advice | Hold:
        try:
            if self._model is None:
                return rules.review(dossier, self._settings.voice)
            wait = self._closed.wait if self._background else lambda _: False
            return consult(self._model, dossier, now, self._settings.timeout, wait)
        except Exception as error:
            return hold(self._profile.name, logging.CRITICAL, "the review broke", error)

    def _finish(self, round_: int, now: int, answer: Advice | Hold, may_change: bool) -> Review | None:
        memory = self._memory
        # The review counts as a hold unless its result is recorded.
        memory.reviews += 1
        memory.reviewed_round, memory.next_review_at = round_, self._review_after(now)
        memory.consecutive_holds += 1
        after = replace(memory, consecutive_holds=0)
        if isinstance(answer, Hold):
            status, after, answer = ReviewStatus.HELD, memory, Advice(memory.params, answer.cause, "", answer.evidence)
        elif not may_change:
            status = ReviewStatus.COMMENTED
        elif answer.params != memory.params:
            status, after = ReviewStatus.CHANGED, after.after_rewrite(answer.params, self._new_trial())
        else:
            status = ReviewStatus.UNCHANGED
            if after.recent.rounds >= self._settings.trial_rounds:
                after.recent = Totals()  # or a version that lasts would be judged by its distant past
        source, label = (Source.MODEL, self._model.name) if self._model else (Source.RULE, RULE_LABEL)
        return self._commit(after, round_, now, status, source, label, answer)

    def _new_trial(self) -> Trial:
        memory = self._memory
        first = max(memory.observed, memory.crossed) + 1
        shadow = Shadow.fork(memory.params, self._live, memory.replica, memory.observed)
        return Trial(shadow, memory.version, first, first + self._settings.trial_rounds - 1)

    def _commit(
        self, after: Memory, round_: int, now: int, status: ReviewStatus, source: Source, label: str, advice: Advice
    ) -> Review | None:
        """The only way in which a version changes: `after` takes over once the archive has it."""
        name, before = self._profile.name, self._memory.params
        trial_ends_round = after.trial.last_round if after.trial else None
        review = Review(
            round_,
            status,
            source,
            label,
            after.version,
            after.params,
            before,
            advice.reasoning,
            advice.warnings,
            after.consecutive_holds,
            trial_ends_round,
            now,
        )
        for level, next_step in ((logging.WARNING, "trying again"), (logging.ERROR, "the old version stays")):
            try:
                self._archive.save(review, advice.taunt, after.dump)
            except Exception as error:
                log.log(level, "%s: the review was not saved, %s: %r", name, next_step, error)
            else:
                self._memory = after
                if after.params != before:
                    log.info("%s: version %d is in force: %s", name, after.version, format_change(before, after.params))
                return review
        return None
