"""Brains for `provider = "python"`, in a module that a child process can import quickly."""

from agent.decision import Leg, Proposal


class Long:
    def decide(self, situation):
        return Proposal((Leg("mETH", 9_000),), 1, f"Long in round {situation.round}.")


class Restless:
    """Four legs, all changed each round: the most gas that a decision can cost."""

    def decide(self, situation):
        size_bps = 2_000 - 1_000 * (situation.round % 2)
        return Proposal(tuple(Leg(asset, size_bps) for asset in list(situation.market)[:4]), 1, "Everything.")
