"""Whether a task is at a policy's edge, decided as its rollouts arrive."""

from dataclasses import dataclass
from math import log
from typing import Literal

from scipy.special import betainc

Verdict = Literal["in band", "too hard", "too easy"]

BAND = 0.25, 0.75
ROUND, MOST = 8, 48  # rollouts

_FAR = 0.1  # a task that is this near to never or always teaches next to nothing
_LEVEL = 0.05  # the chance that any such candidate of a task is accepted
_SURE, _SURE_AT_LAST = 0.95, 0.8
_WORTH_GOING_ON, _HOPE = (0.3, 0.7), 0.2


def is_in_band(rate: float) -> bool:
    return BAND[0] <= rate <= BAND[1]


@dataclass(frozen=True)
class Sequential:
    """Accepts once a rate is shown not to be extreme, and is likely in the band.

    The first is a likelihood ratio against 0.1 and another against 0.9. By Ville's inequality they may be
    looked at after every round, and their threshold allows for all the `candidates` of a task.
    """

    candidates: int
    round: int = ROUND

    def __call__(self, wins: int, plays: int) -> Verdict | None:
        rarer = min(wins, plays - wins)
        evidence = rarer * log(0.5 / _FAR) + (plays - rarer) * log(0.5 / (1 - _FAR))
        is_likely = _chance(BAND, wins, plays) >= (_SURE if plays < MOST else _SURE_AT_LAST)
        if is_likely and evidence >= log(self.candidates / _LEVEL):
            return "in band"
        is_open = plays < MOST and _chance(_WORTH_GOING_ON, wins, plays) >= _HOPE
        return None if is_open else _side(wins, plays)


@dataclass(frozen=True)
class OneGroup:
    """In training, a group with a win and a failure teaches, whatever its task's true rate."""

    round: int

    def __call__(self, wins: int, plays: int) -> Verdict | None:
        return "in band" if 0 < wins < plays else _side(wins, plays)


def _side(wins: int, plays: int) -> Verdict:
    return "too easy" if 2 * wins > plays else "too hard"


def _chance(band: tuple[float, float], wins: int, plays: int) -> float:
    """That the rate lies there, from a flat prior."""
    low, high = betainc(wins + 1, plays - wins + 1, band)
    return float(high - low)
