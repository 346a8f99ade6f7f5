"""What the Designer earns. Luck earns nothing on average."""

import re
from collections import Counter
from collections.abc import Sequence
from math import comb
from statistics import fmean

from huerto.rewards.actions import actions
from huerto.types import Call, Episode

REFUSED = -0.5
_USELESS = -0.3  # or a program that nobody wins, having no luck to pay for, would be the safest

_REGRET_WEIGHT, _BAND_WEIGHT = 0.8, 0.6
_TARGET, _SLOPE = (0.4, 0.6), 0.25
_LUCK_STEPS = 32
_TOKEN = re.compile(r"\w+|[-+*/%<>=!&|^~]+")


def earned(wins: int, plays: int, chance: float, regret: float) -> float:
    """From the band's pay, that of the luckiest guesser is taken. Nothing is clipped, so noise cancels."""
    luck = max(_expected(chance * step / _LUCK_STEPS, plays, chance) for step in range(_LUCK_STEPS + 1))
    pay = _BAND_WEIGHT * ((band := _band(wins / plays, chance)) - luck)
    return _REGRET_WEIGHT * regret + (pay if band else min(pay, _USELESS))


def regret_of(plain: Sequence[Episode], hinted: Sequence[Episode], hint: str) -> float:
    """Each pair has one seed. A win that the hint dictated is no gain."""
    gains = [
        bool(helped.success and (alone.success or not is_dictated(helped, hint))) - bool(alone.success)
        for alone, helped in zip(plain, hinted, strict=True)
        if None not in (alone.success, helped.success)
    ]
    return fmean(gains or [0])


def is_dictated(episode: Episode, hint: str) -> bool:
    """Whether the hint holds the deciding move, or any move that could have come from nowhere else."""
    said = set(_tokens(hint))
    seen = {t for m in episode.messages if not m.turn for t in _tokens(m.text.replace(hint, ""))}
    moves = [gist for action in actions(episode) if not action.refused and (gist := _gist(action.call))]
    return any(move <= said and (move is moves[-1] or not move <= seen) for move in moves)


def _gist(call: Call) -> set[str]:
    if call.name in ("read", "finish"):
        return set()
    if call.name != "edit":
        return {token for value in call.arguments.values() for token in _tokens(str(value))}
    old, new = (Counter(_tokens(call.arguments[name])) for name in ("old", "new"))
    return set(new - old or old - new or new)


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.lower())


def _band(rate: float, chance: float) -> float:
    distance = max(_TARGET[0] - rate, rate - _TARGET[1], 0)
    return max(1 - distance / _SLOPE, 0) * (rate > chance)


def _expected(rate: float, plays: int, chance: float) -> float:
    return sum(
        comb(plays, wins) * rate**wins * (1 - rate) ** (plays - wins) * _band(wins / plays, chance)
        for wins in range(plays + 1)
    )
