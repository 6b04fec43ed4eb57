"""The question put to a model each round. It depends on the situation alone."""

from decimal import Decimal

from agent.brain.base import Profile, Prompt, Situation
from agent.decision import format_legs
from agent.market.base import AssetView
from agent.risk.check import MIN_CONVICTION
from agent.units import Mode, format_duration, iso

_STYLES = {
    "momentum": "You follow trends: you buy what is rising and leave when it fades.",
    "breakout": "You hunt breakouts: you buy new highs and leave when they fail.",
    "volatility": "You harvest volatility: you buy sharp dips in choppy markets and sell the bounce.",
    "steady": "You want steady returns: you hold what is calm and avoid large swings.",
    "mean-reversion": "You trade mean reversion: you buy what is far below its mean and sell when it returns.",
}

_SYSTEM = """\
You are {name}, a trading agent. {style}
Each round lasts {round}. You choose what to hold for the next round: assets, or cash. You cannot sell short.
Buying or selling costs {fee:g}% of the amount traded. Keeping a position costs nothing.
Limits: {positions} at most, and {leg:g}% of the book in one asset. A loss of {loss:g}% in a day forces cash.
The surer you are, the larger your position. If you are less than {floor:.0%} sure, you get cash.
You answer with one JSON object and nothing else."""

_USER = """\
{market}

{home}You now hold: {position}.

Decide what to hold. Your answer has four fields:
- rationale: one short sentence that quotes the best asset's move, up or down
- asset: one of {choices}
- sizeBps: the share of the book in basis points, a whole number up to 10000
- conviction: how sure you are, a decimal between 0 and 1{several}
Write it as one JSON object with the keys "rationale", "asset", "sizeBps" and "conviction", starting with {{."""

_SEVERAL = """
(To hold several assets, give "legs", a list of objects with an asset and a sizeBps each, in place of those two.)"""


def decision_prompt(situation: Situation) -> Prompt:
    profile, market = situation.profile, situation.market
    lines = [_asset_line(asset, view, profile.mode) for asset, view in market.items()]
    # A model may remember what followed a real date or price, so only live play shows the date.
    heading = f"The market at {iso(situation.now)}:" if profile.mode is Mode.LIVE else "The market:"
    user = _USER.format(
        market="\n".join([heading, *lines]),
        home=f"Your home asset, which you look at first, is {profile.home}. " if profile.home in market else "",
        position=format_legs(situation.position),
        choices=", ".join(f'"{asset}"' for asset in (*market, "CASH")),
        several=_SEVERAL if situation.max_positions > 1 else "",
    )
    return Prompt(_system(profile, situation.max_positions), user)


def _system(profile: Profile, max_positions: int) -> str:
    return _SYSTEM.format(
        name=profile.name,
        style=f"{_STYLES[profile.strategy]} {profile.persona}".strip(),
        round=format_duration(profile.round_seconds),
        fee=profile.fee_bps / 100,
        positions="1 asset" if max_positions == 1 else f"{max_positions} assets",
        leg=profile.max_leg_bps / 100,
        loss=profile.max_daily_loss_bps / 100,
        floor=MIN_CONVICTION,
    )


def _asset_line(asset: str, view: AssetView, mode: Mode) -> str:
    price = "" if mode is Mode.REPLAY else f"price ${Decimal(f'{view.price:.7g}'):f}, "
    span = format_duration((len(view.closes) - 1) * view.bar_seconds)
    if view.modelled:
        return f"- {asset}: {price}a modelled yield line, {view.trend:+.4%} over {span}"
    return (
        f"- {asset}: {price}{_moved(view.trend)} over {span}, {_moved(view.move)} in the last quarter of that, "
        f"volatility {view.volatility:.2%} per {format_duration(view.bar_seconds)}, "
        f"{view.stretch:+.1f} deviations from its mean, {view.breakout:+.2%} from its earlier high"
    )


def _moved(change: float) -> str:
    return f"{'down' if change < 0 else 'up'} {abs(change):.2%}"
