"""95% intervals for clustered means, and the number of tasks that a comparison needs.

A value is one task's mean over its samples, and every task weighs the same. See docs/statistics.md.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from huerto.errors import InputError

TAIL = 0.025
_Z_LEVEL = float(ndtri(1 - TAIL))
_Z_POWER = float(ndtri(0.8))
# The rule of three: a kind of cluster with a share of 3/G is absent from up to 5% of samples of G clusters.
_UNSEEN_CLUSTERS = 3.0
# Finer than any benchmark resolves, and it keeps the squared effect from underflowing.
_LEAST_EFFECT = 1e-6
_LEAST_SPREAD = 0.25


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float


def estimate_rate(rates: Sequence[float], clusters: Sequence[Hashable] | None = None) -> Estimate:
    """The mean of the tasks' success rates, each in 0..1. Without clusters, tasks are independent."""
    return _estimate(rates, clusters, least=0.0)


def estimate_difference(
    differences: Sequence[float], clusters: Sequence[Hashable] | None = None, tail: float = TAIL
) -> Estimate:
    """The mean of the tasks' paired differences in success rate, each in -1..1."""
    return _estimate(differences, clusters, -1.0, tail)


def least_clusters_within(margin: float) -> int:
    """With fewer, not even two equal sides are shown to be within the margin of each other."""
    return math.floor(_UNSEEN_CLUSTERS / margin) + 1


def confidence_sequence(values: Sequence[float], planned: int, tail: float) -> Estimate:
    """A mean whose interval holds at every size at once, and is tightest near the planned one.

    It is asymptotic (Waudby-Smith and others, arXiv 2103.06476), so the spread has a floor.
    """
    count, level = len(values), 2 * tail
    tuning = (-2 * math.log(level) + math.log(1 - 2 * math.log(level))) / planned
    spread, grown = max(float(np.std(values, ddof=1)), _LEAST_SPREAD), count * tuning + 1
    half = spread * math.sqrt(2 * grown / (count**2 * tuning) * math.log(math.sqrt(grown) / level))
    mean = math.fsum(values) / count
    return Estimate(mean, mean - half, mean + half)


def tasks_for_rate(rate: float, effect: float) -> int:
    """Independent tasks in each arm, one sample each, to tell `rate` from `rate + effect` with 80% power."""
    if not 0 <= rate <= 1:
        raise InputError(f"The rate is {rate:g}, but must be from 0 to 1. Write 30% as 0.3.")
    _check_effect(effect)
    other = round(rate + effect, 12)
    if not 0 <= other <= 1:
        raise InputError(
            f"A rate of {rate:g} and an effect of {effect:g} make {other:g}, but a success rate is from 0 "
            f"to 1. Choose an effect from {0 - rate:g} to {1 - rate:g}."
        )
    pooled = (rate + other) / 2
    null_sd = math.sqrt(2 * pooled * (1 - pooled))
    true_sd = math.sqrt(rate * (1 - rate) + other * (1 - other))
    tasks = ((_Z_LEVEL * null_sd + _Z_POWER * true_sd) / effect) ** 2
    return math.ceil(max(tasks, _least_clusters(effect)))


def tasks_for_difference(
    differences: Sequence[float],
    effect: float,
    clusters: Sequence[Hashable] | None = None,
    *,
    samples: float = 1,
) -> int:
    """Tasks to detect `effect` with 80% power, if they are clustered and sampled like this pilot's.

    The variance of the pilot's differences estimates the whole of Miller's w^2 + sA^2/K + sB^2/K, where K is
    `samples`. Taking it by cluster adds the design effect.
    """
    _check_effect(effect)
    pilot = _summarise(differences, clusters, least=-1.0)
    if pilot.clusters < 2:
        raise InputError(
            "The results share only one task or cluster, and a variance needs at least two. "
            "Evaluate more tasks, or plan from a success rate alone."
        )
    # Differences come in steps of 1/K, so a real effect brings this much variance even if the pilot has none.
    variance = max(len(differences) * pilot.variance, abs(effect) * (1 / samples - abs(effect)))
    cluster_size = len(differences) / pilot.clusters
    tasks = (_Z_LEVEL + _Z_POWER) ** 2 * variance / effect**2
    tasks += cluster_size * _Z_LEVEL**2 / 2  # The interval uses Student's t, and the formula the normal.
    return math.ceil(max(tasks, cluster_size * _least_clusters(effect)))


def _check_effect(effect: float) -> None:
    if not _LEAST_EFFECT <= abs(effect) <= 1:
        raise InputError(
            f"The effect is {effect:g}, but must be a change in success rate from -1 to 1, and at least "
            f"{_LEAST_EFFECT:f} away from 0. Write 5 points as 0.05."
        )


def _least_clusters(effect: float) -> float:
    """The clusters at which the allowance for unseen ones leaves the planned test's threshold in force."""
    threshold = abs(effect) * _Z_LEVEL / (_Z_LEVEL + _Z_POWER)
    return _UNSEEN_CLUSTERS * (1 + threshold) / threshold


@dataclass(frozen=True)
class _Sample:
    """A mean, with the variance and third cumulant that it would show over repeated samples."""

    mean: float
    variance: float
    third_cumulant: float
    clusters: int
    effective_clusters: float


def _estimate(
    values: Sequence[float], clusters: Sequence[Hashable] | None, least: float, tail: float = TAIL
) -> Estimate:
    """Student's interval, widened where it is known to fail, and cut to what bounded values allow."""
    sample = _summarise(values, clusters, least)
    mean = sample.mean
    below, above = _margins(sample, tail)

    unseen = _UNSEEN_CLUSTERS / sample.clusters
    low = mean - max(below, unseen * (mean - least))
    high = mean + max(above, unseen * (1 - mean))

    # No values in a range vary more than those at its two ends, so the binomial interval is wide enough.
    span = 1 - least
    widest_low, widest_high = _clopper_pearson((mean - least) / span, sample.effective_clusters, tail)
    return Estimate(mean, max(low, least + span * widest_low), min(high, least + span * widest_high))


def _summarise(values: Sequence[float], clusters: Sequence[Hashable] | None, least: float) -> _Sample:
    array = np.asarray(values, dtype=np.float64)
    if not len(array):
        raise InputError("There are no values, and an estimate needs at least one. Evaluate some tasks.")
    outside = array[~((least <= array) & (array <= 1))]
    if len(outside):
        raise InputError(f"A value is {outside[0]:g}, but each must be from {least:g} to 1. Rescale them.")
    if clusters is None:
        clusters = range(len(array))
    if len(clusters) != len(array):
        raise InputError(f"There are {len(array)} values and {len(clusters)} clusters. Give one for each.")

    numbers: dict[Hashable, int] = {}
    index = np.array([numbers.setdefault(cluster, len(numbers)) for cluster in clusters])
    tasks, count = len(array), len(numbers)
    mean = math.fsum(values) / tasks
    if count == 1:
        return _Sample(mean, math.inf, 0.0, 1, 1.0)
    sizes = np.bincount(index)
    shares, means = sizes / tasks, np.bincount(index, array) / sizes

    # The jackknife, as the usual sandwich is too small when a large cluster drags the mean toward itself.
    pulls = math.sqrt((count - 1) / count) * shares * (means - mean) / (1 - shares)
    # Even that is too small when the few large clusters happen to agree. The small ones show how far apart
    # they might have been, so also take the variance of a random-effects model.
    within = np.sum((array - means[index]) ** 2) / max(tasks - count, 1)
    between = np.var(means, ddof=1) - within * np.mean(1 / sizes)
    modelled = np.sum(shares**2 * (between + within / sizes))
    variance = float(max(np.sum(pulls**2), modelled))
    return _Sample(mean, variance, float(np.sum(pulls**3)), count, 1 / float(np.sum(shares**2)))


def _margins(sample: _Sample, tail: float) -> tuple[float, float]:
    """The distances below and above the mean: Student's, and longer on the side of the heavier tail."""
    freedom = sample.effective_clusters - 1
    if freedom < 0.5:  # Nearly one cluster: the data say nothing about their own spread.
        return math.inf, math.inf
    if sample.variance == 0:
        return 0.0, 0.0
    t = float(stdtrit(freedom, 1 - tail))
    # As in Wilson's interval, use the variance at the limit and not at the mean. It grows by the third
    # cumulant over the second for each unit moved, which leaves a quadratic to solve.
    shift = t**2 * sample.third_cumulant / (2 * sample.variance)
    short = t * math.sqrt(sample.variance)
    long = abs(shift) + math.hypot(shift, short)
    return (short, long) if shift > 0 else (long, short)


def _clopper_pearson(rate: float, trials: float, tail: float) -> tuple[float, float]:
    wins, losses = rate * trials, (1 - rate) * trials
    low = float(betaincinv(wins, losses + 1, tail)) if wins > 0 else 0.0
    high = float(betaincinv(wins + 1, losses, 1 - tail)) if losses > 0 else 1.0
    return low, high
