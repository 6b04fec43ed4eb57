"""A strategy of your own. Run it with `python -m agent.run --config examples/my-strategy.toml`."""

from agent.brain.base import Situation
from agent.decision import Leg, Proposal


class FollowTheLeader:
    """Holds the asset that has risen most, for as long as it keeps rising."""

    def decide(self, situation: Situation) -> Proposal:
        trends = {asset: view.trend for asset, view in situation.market.items() if not view.modelled}
        # Each change pays a fee, so keep what still works.
        still_rising = [leg.asset for leg in situation.position if trends.get(leg.asset, 0) > 0]
        leaders = still_rising or [asset for asset, trend in trends.items() if trend > 0.01]
        if not leaders:
            return Proposal(legs=(), conviction=0, rationale="Nothing is up by 1%.")
        best = max(leaders, key=lambda asset: trends[asset])
        return Proposal(legs=(Leg(best, 7_000),), conviction=0.78, rationale=f"{best} is up {trends[best]:.2%}.")
