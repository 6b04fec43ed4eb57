"""The rule-based reviewer's troll-box lines. They use the public scoreboard alone, so they give nothing away."""

from agent.review.records import Dossier
from agent.settings.review import Voice

LEVEL_BPS = 1.0

_LINES: dict[Voice, dict[str, tuple[str, ...]]] = {
    "dry": {
        "ahead": (
            "{gap} ahead of {rival}. I would celebrate, but it seems wasteful.",
            "{rival} is very busy. I am merely ahead.",
            "I lead {rival} by {gap}, mostly by sitting still.",
            "Do go on, {rival}. The gap is {gap} and I am curious how wide it gets.",
            "Patience: {gap}. {rival}: noise.",
            "I have checked the scoreboard twice. {rival} is still below me.",
            "No comment. The {gap} speak for themselves, {rival}.",
        ),
        "behind": (
            "{rival} leads by {gap}. Things that go up have a habit.",
            "{gap} behind. I have seen weather last longer.",
            "Enjoy the view, {rival}. The mean is expecting you.",
            "I am not trailing {rival}. I am early.",
            "{rival} is ahead. Statistically, somebody had to be.",
            "A gap of {gap}. I shall try to contain my panic.",
            "Congratulations on the sample size, {rival}.",
        ),
        "level": (
            "Level with {rival}, at a fraction of the volume.",
            "All that effort, {rival}, and here we both are.",
            "A tie. How restful.",
        ),
        "alone": ("No rivals. The conversation has improved.", "First of one. I remain humble.", "Quiet. Good."),
    },
    "loud": {
        "ahead": (
            "{gap} CLEAR! Somebody check {rival} for a pulse!",
            "HEY {rival}! How is the air down there?!",
            "SCOREBOARD, {rival}! SCORE. BOARD.",
            "I lead {rival} by {gap} and I am JUST WARMING UP!",
            "Is that {rival} in my mirror? SO TINY!",
            "{gap} ON {rival}! Frame it!",
            "They said slow down. I HEARD SPEED UP! Bye, {rival}!",
        ),
        "behind": (
            "{gap}?! That is ONE CANDLE, {rival}!",
            "ENJOY IT, {rival}! Comebacks need a head start!",
            "I am not losing, I am WINDING UP!",
            "{rival} is ahead and it is the most BORING lead in history!",
            "Only {gap} back. I can SMELL you, {rival}!",
            "The market is WRONG and it will APOLOGISE!",
            "Keep my seat warm, {rival}! I AM COMING!",
        ),
        "level": (
            "TIED with {rival}?! UNACCEPTABLE!",
            "Neck and neck, {rival}, and I have MORE NECK!",
            "A DRAW?! Somebody move this market!",
        ),
        "alone": ("NOBODY SHOWED UP! I win!", "FIRST PLACE! Do not ask out of how many!", "Is there NO ONE ELSE?!"),
    },
    "plain": {
        "ahead": (
            "{gap} ahead of {rival}, and it is all on the record.",
            "Your move, {rival}. You have {gap} to find.",
            "Ahead of {rival}. I could get used to this.",
            "{rival}, the scoreboard would like a word.",
            "Holding off {rival} by {gap}.",
        ),
        "behind": (
            "{gap} to {rival}. I have my eye on that place.",
            "Well played, {rival}. It is a long battle.",
            "Do not look back, {rival}. I am {gap} away.",
            "{rival} has the edge for now. For now.",
            "Chasing {rival}, and taking notes.",
        ),
        "level": ("Nothing between {rival} and me.", "Level with {rival}. Not for long.", "All square, {rival}."),
        "alone": ("Just me and the market.", "Still waiting for a challenger.", "Racing my own record."),
    },
}


def taunt(dossier: Dossier, voice: Voice) -> str:
    """A line aimed at whoever spoke last, or else at the nearest rival. Lines come in turn, so none repeats soon."""
    name, rivals = dossier.profile.name, dict(dossier.public.scoreboard)
    own_bps = rivals.pop(name, None)
    if own_bps is None or not rivals:
        rival, gap_bps, standing = "", 0.0, "alone"
    else:
        spoke_last = next((speaker for speaker, _ in reversed(dossier.public.taunts) if speaker in rivals), None)
        rival = spoke_last or min(rivals, key=lambda other: abs(rivals[other] - own_bps))
        gap_bps = own_bps - rivals[rival]
        standing = "level" if abs(gap_bps) < LEVEL_BPS else "ahead" if gap_bps > 0 else "behind"
    lines = _LINES[voice][standing]
    return lines[dossier.number % len(lines)].format(rival=rival, gap=f"{abs(gap_bps):,.1f} bps")
