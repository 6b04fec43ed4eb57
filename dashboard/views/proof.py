"""One decision, checked: when it was sealed, what was sealed, and the prices that scored it."""

from typing import Any, Literal, NamedTuple

from agent.decision import SEALABLE, rationale_hash, rationale_payload
from agent.store.reader import Row
from agent.units import Mode
from dashboard.address import Address
from dashboard.arena import Arena, Player
from dashboard.loaders import Records
from dashboard.wording import span


class Check(NamedTuple):
    state: Literal["passed", "failed", "open"]
    finding: str


def view(records: Records, arena: Arena, address: Address) -> dict[str, Any]:
    agent = arena.agent_or_leader(address.agent)
    if agent is None:
        return {"agent": None}
    name, round_ = agent.name, address.round
    if round_ is None:
        # The newest that has been scored, so that every check has an answer.
        newest = records.latest("decisions", arena.settled_round, agent=name) or records.latest("decisions", agent=name)
        round_ = newest["round"] if newest else arena.first_round
    decision = records.latest("decisions", agent=name, round=round_)
    earlier, later = (
        records.latest("decisions", round_ - 1, agent=name),
        records.oldest("decisions", 1, round_ + 1, agent=name),
    )
    found = {
        "agent": agent,
        "round": round_,
        "decision": decision,
        "earlier": earlier["round"] if earlier else None,
        "later": later[0]["round"] if later else None,
    }
    return found | _evidence(records, arena, agent, decision) if decision else found


def _evidence(records: Records, arena: Arena, agent: Player, decision: Row) -> dict[str, Any]:
    round_ = decision["round"]
    marks = records.by_round("rounds", (round_, round_ + 1))
    result = records.latest("results", agent=agent.name, round=round_)
    words = decision["rationale"], decision["model"], decision["prompt_hash"], decision["param_version"]
    has_words = decision["source"] != "outside" and agent.row["source"] != "outside"
    digest = rationale_hash(*words) if has_words else None
    return {
        "timing": _timing(decision, arena.grid.boundary(round_), result, arena.battle["mode"] == Mode.LIVE),
        "words": _words(decision, digest, result),
        "scoring": _scoring(result),
        "payload": rationale_payload(*words).decode() if has_words else None,
        "recomputed": f"0x{digest.hex()}" if digest else None,
        "opening": marks.get(round_),
        "closing": marks.get(round_ + 1),
        "result": result,
    }


def _timing(decision: Row, boundary: int, result: Row | None, live: bool) -> Check:
    sealed_at = decision["sealed_at"]
    if sealed_at is None:
        return _unread(decision, result)
    if sealed_at >= boundary:
        return Check("failed", f"Sealed {span(sealed_at - boundary)} after its boundary")
    if not live:
        return Check("open", "Sealed before its boundary, but on a virtual clock, where the prices existed beforehand")
    return Check("passed", f"Sealed {span(boundary - sealed_at)} before its boundary")


def _words(decision: Row, digest: bytes | None, result: Row | None) -> Check:
    if decision["rationale_hash"] is None:
        return _unread(decision, result)
    if digest is None:
        return Check("open", "This agent keeps its words elsewhere, so only their hash is here")
    if digest != bytes.fromhex(decision["rationale_hash"].removeprefix("0x")):
        return Check("failed", "The stored words are not the ones that were sealed")
    return Check("passed", "The stored words match the sealed hash")


def _unread(decision: Row, result: Row | None) -> Check:
    if decision["status"] in SEALABLE and result is None:
        return Check("open", "The seal is read back from the chain once the round has started")
    return Check("open", "Nothing was sealed")


def _scoring(result: Row | None) -> Check:
    if result is None:
        return Check("open", "The round has not been settled")
    if result["score"] is None:
        return Check("open", "Void: its boundary had no price" if result["outcome"] == "void" else "Not scored")
    return Check("passed", f"The vault scored it {result['score']}")
