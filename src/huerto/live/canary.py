"""The canary: some users get the candidate, and it is withdrawn as soon as it is shown to do harm.

The unit is a stint: one user's episodes under one draw of the version. Draws are independent, so the test
holds however alike one user's stints are. docs/live.md has the method.
"""

import hashlib
import math
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from huerto.stats import Estimate, confidence_sequence
from huerto.store.releases import Trial
from huerto.store.traffic import Use

STINT_EPISODES = 2
LEAST_STINTS = 16

PATIENCE = 4  # times the planned stints, after which it ends although few had feedback
_FEEDBACK_S = 1800  # for which a silent stint may still get some
_LONGEST_S = 7 * 86400
_UNTESTED = 0.99  # done, at most, until there are enough stints for a test
_PRIOR_EPISODES = 8  # of everyone's mean, in a user's own


@dataclass(frozen=True)
class _Measure:
    of: Callable[[Use], float | None]
    sign: int  # 1 if more is better
    tolerance: float = 0


_MEASURES = {
    "kept": _Measure(lambda use: use.kept, 1),
    "reward": _Measure(lambda use: use.reward and min(max(use.reward, -1), 1), 1),
    "dissatisfied": _Measure(lambda use: use.is_dissatisfied, -1),
    "invalid_calls": _Measure(lambda use: use.summary.is_invalid if use.summary else None, -1),
    "endless_questions": _Measure(lambda use: use.summary.only_asks if use.summary else None, -1),
    # Feedback is mostly about edits, so a candidate that gave up on hard requests would look good by it.
    "edits": _Measure(lambda use: use.summary.has_edit if use.summary else None, 1, 0.05),
    "log_latency": _Measure(
        lambda use: math.log(use.summary.reply_s + 1e-3) if use.summary else None, -1, math.log(2)
    ),
}
_TAIL = 0.05 / len(_MEASURES)


@dataclass(frozen=True)
class Reading:
    stints: int
    incumbent: float | None
    candidate: float | None
    difference: Estimate | None  # None before there are enough stints


@dataclass(frozen=True)
class Look:
    harms: list[str]
    share_done: float
    readings: dict[str, Reading]


def plan(candidate: str, recent: Sequence[Use], share: float, stints: int) -> Trial:
    """In a crowd, a user keeps one version. A small team would never reach a verdict so."""
    episodes = None if len({use.user for use in recent}) >= 2 * stints else STINT_EPISODES
    return Trial(candidate, time.time(), secrets.token_hex(8), share, stints, episodes)


def draw(trial: Trial, user: str, earlier: int) -> tuple[str, bool]:
    """The stint of a user's episode, after so many in this canary, and whether it gets the candidate."""
    number = earlier // trial.stint_episodes if trial.stint_episodes else 0
    digest = hashlib.sha256(f"{trial.salt}/{number}/{user}".encode(errors="replace")).digest()
    return f"{trial.salt}/{digest[8:16].hex()}", int.from_bytes(digest[:8]) / 2**64 < trial.share


def look(trial: Trial, uses: Sequence[Use], before: Sequence[Use]) -> Look:
    """`before` are episodes from before the canary. They take out how users differ."""
    stints: dict[str, list[Use]] = defaultdict(list)
    for use in uses:
        if use.stint.startswith(trial.salt) and use.summary:
            stints[use.stint].append(use)
    readings = {
        name: _reading(measure, trial, [*stints.values()], before) for name, measure in _MEASURES.items()
    }
    harms = [
        name
        for name, measure in _MEASURES.items()
        if (d := readings[name].difference)
        and max(measure.sign * d.low, measure.sign * d.high) < -measure.tolerance
    ]
    now, told = time.time(), max(readings[name].stints for name in ("kept", "reward", "dissatisfied"))
    past = sum(now - uses[-1].ended > _FEEDBACK_S for uses in stints.values())
    done = max(told / trial.stints, past / PATIENCE / trial.stints, (now - trial.began) / _LONGEST_S)
    return Look(harms, min(done, 1 if readings["invalid_calls"].difference else _UNTESTED), readings)


def _reading(
    measure: _Measure, trial: Trial, stints: Sequence[Sequence[Use]], before: Sequence[Use]
) -> Reading:
    usual, counted = _usual(measure, before), Counter[str]()
    sides: tuple[list[float], list[float]] = ([], [])
    effects, most = [], 2 * trial.stints / max(len({uses[0].user for uses in stints}), 1)
    for uses in stints:
        user, is_new = uses[0].user, uses[0].version == trial.candidate
        values = [float(value) for value in map(measure.of, uses) if value is not None]
        if values and counted[user] < most:
            counted[user] += 1
            sides[is_new].append(fmean(values))
            effects.append((fmean(values) - usual(user)) / (trial.share if is_new else trial.share - 1))
    old, new = (fmean(side) if side else None for side in sides)
    is_enough = len(effects) >= LEAST_STINTS and all(sides)
    return Reading(
        len(effects), old, new, confidence_sequence(effects, trial.stints, _TAIL) if is_enough else None
    )


def _usual(measure: _Measure, before: Sequence[Use]) -> Callable[[str], float]:
    own: dict[str, list[float]] = defaultdict(list)
    for use in before:
        if (value := measure.of(use)) is not None:
            own[use.user].append(float(value))
    mean = fmean([value for values in own.values() for value in values] or [0])
    return lambda user: (sum(own[user]) + _PRIOR_EPISODES * mean) / (len(own[user]) + _PRIOR_EPISODES)
