"""The intervals' laws, and their coverage and power by seeded simulation.

Run as a program, this prints the tables of docs/statistics.md.
"""

import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from huerto.errors import InputError
from huerto.stats import estimate_difference, estimate_rate, tasks_for_difference, tasks_for_rate

SIZES = {
    "single": lambda count: np.ones(count, int),
    "usual": lambda count: np.resize([1, 2, 4, 1, 3, 6, 1, 2, 3, 2], count),
    "zipf": lambda count: np.ceil(count / np.arange(1, count + 1)).astype(int),
    "giant": lambda count: np.r_[count, np.ones(count - 1, int)],
}
RATES = [(0.03, 0.03), (0.1, 0.2), (0.5, 0.5), (0.3, 0.7), (0.9, 0.99)]
PLANS = [(0.5, 0.1), (0.3, 0.2), (0.05, 0.1), (0.9, -0.15), (0.9, 0.08)]
PILOTS = [(0.3, 0.1, 1, 0.05), (0.3, 0.1, 4, 0.05), (0.3, 0.1, 4, 0.4), (0.5, 0.15, 4, 0.4)]


def draw(rng, trials, clusters, rates, samples, correlation):
    """Task means for A and B. Clusters differ both in how hard they are and in how much B gains."""
    shape = (trials, clusters[-1] + 1)

    def chances(mean):
        if correlation == 1:
            return (rng.random(shape) < mean).astype(float)
        return rng.beta(mean * (1 / correlation - 1), (1 - mean) * (1 / correlation - 1), shape)

    before, after = rates
    a = chances(before)
    b = chances(after) if after == before else a + (1 - a) * chances((after - before) / (1 - before))
    return (rng.binomial(samples, side[:, clusters]) / samples for side in (a, b))


def labels(shape, count):
    return np.repeat(np.arange(count), SIZES[shape](count)).tolist()


def coverage(shape, count, trials):
    """For each setting, the share of intervals that hold the true rate and the true difference."""
    rng, clusters, cells = np.random.default_rng(0), labels(shape, count), []
    for rates, samples, correlation in itertools.product(RATES, (1, 4), (0.05, 0.4, 1)):
        a, b = draw(rng, trials, clusters, rates, samples, correlation)
        of_rate = [estimate_rate(row, clusters) for row in a.tolist()]
        of_difference = [estimate_difference(row, clusters) for row in (b - a).tolist()]
        truths = ((of_rate, rates[0]), (of_difference, rates[1] - rates[0]))
        cells.append([np.mean([e.low <= truth <= e.high for e in found]) for found, truth in truths])
    return np.array(cells)


def width_over_ideal(rates, correlation, trials):
    """At 60 clusters, 150 tasks and 4 samples: a difference's width over that with a known variance."""
    clusters = labels("usual", 60)
    a, b = draw(np.random.default_rng(0), trials, clusters, rates, 4, correlation)
    found = [estimate_difference(row, clusters) for row in (b - a).tolist()]
    return np.mean([e.high - e.low for e in found]) / (2 * 1.96 * np.std([e.mean for e in found]))


def detected(differences, effect, clusters=None):
    found = [estimate_difference(row, clusters) for row in differences.tolist()]
    return np.mean([e.low > 0 if effect > 0 else e.high < 0 for e in found])


def power_of_rate_plan(rate, effect, trials):
    rng, shape = np.random.default_rng(0), (trials, tasks_for_rate(rate, effect))
    return detected(rng.binomial(1, rate + effect, shape) - rng.binomial(1, rate, shape), effect)


def power_of_pilot_plan(rate, effect, samples, correlation, trials):
    rng, world = np.random.default_rng(0), ((rate, rate + effect), samples, correlation)
    pilot = labels("usual", 4000)
    a, b = draw(rng, 1, pilot, *world)
    clusters = pilot[: tasks_for_difference((b - a)[0].tolist(), effect, pilot, samples=samples)]
    a, b = draw(rng, trials, clusters, *world)
    return detected(b - a, effect, clusters)


@pytest.mark.parametrize("count", [3, 10, 60])
@pytest.mark.parametrize("shape", SIZES)
def test_intervals_keep_their_coverage(shape, count):
    cells = coverage(shape, count, trials=150)
    assert cells.mean(axis=0).min() >= 0.95
    assert cells.min() >= 0.89  # 95%, less three standard errors of the simulation


@pytest.mark.parametrize("correlation", [0.05, 0.4])
@pytest.mark.parametrize("rates", [(0.5, 0.5), (0.3, 0.4), (0.3, 0.7)])
def test_intervals_are_not_needlessly_wide_at_usual_sizes(rates, correlation):
    assert 0.95 < width_over_ideal(rates, correlation, trials=1000) < 1.2


@pytest.mark.parametrize("plan", PLANS)
def test_the_plan_from_a_rate_gives_its_power(plan):
    assert 0.75 < power_of_rate_plan(*plan, trials=1000) < 0.86


@pytest.mark.parametrize("pilot", PILOTS)
def test_the_plan_from_a_pilot_gives_its_power(pilot):
    assert 0.75 < power_of_pilot_plan(*pilot, trials=1000) < 0.88


@settings(deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 5)), min_size=1, max_size=40))
def test_an_interval_holds_its_mean_has_width_and_mirrors(rows):
    rates, clusters = [wins / 12 for wins, _ in rows], [cluster for _, cluster in rows]
    for estimate, values, least in (
        (estimate_rate, rates, 0),
        (estimate_difference, [2 * rate - 1 for rate in rates], -1),
    ):
        found = estimate(values, clusters)
        mirrored = estimate([least + 1 - value for value in values], clusters)
        assert found.mean == pytest.approx(np.mean(values))
        assert least <= found.low <= found.mean <= found.high <= 1
        assert found.high - found.low > 0.05
        assert mirrored.low == pytest.approx(least + 1 - found.high, abs=1e-6)


def test_many_independent_tasks_give_the_textbook_interval():
    found = estimate_rate([1, 0] * 500)
    assert (found.low, found.mean, found.high) == pytest.approx((0.469, 0.5, 0.531), abs=5e-4)


def test_no_successes_give_the_rule_of_three():
    found = estimate_rate([0] * 100)
    assert (found.low, found.mean, found.high) == pytest.approx((0, 0, 0.03))


def test_copies_of_a_task_in_its_cluster_add_no_evidence():
    rates = [0, 0.25, 1, 1, 0.5] * 6
    copied = estimate_rate(rates * 10, list(range(30)) * 10)
    assert vars(copied) == pytest.approx(vars(estimate_rate(rates)))


@pytest.mark.parametrize("tasks", range(1, 10))
def test_a_clean_sweep_counts_when_the_sign_test_says_so(tasks):
    assert (estimate_difference([1] * tasks).low > 0) == (2 * 0.5**tasks < 0.05)


@pytest.mark.parametrize(
    ("rate", "effect", "tasks"), [(0.5, 0.1, 388), (0.6, -0.1, 388), (0.3, 0.05, 1377), (0.7, 0.3, 22)]
)
def test_the_two_proportion_formula(rate, effect, tasks):
    assert tasks_for_rate(rate, effect) == tasks


def test_millers_formula():
    # A variance of 1/9 and an effect of 0.03 need (1.96 + 0.8416)^2 / 9 / 0.03^2 = 969 tasks.
    assert tasks_for_difference([1 / 3, -1 / 3] * 5000, 0.03) == pytest.approx(969, abs=3)


def test_a_pilot_without_variance_still_needs_the_variance_of_the_effect():
    assert tasks_for_difference([0] * 50, 0.05) == pytest.approx(7.849 * 0.95 / 0.05, abs=3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: estimate_rate([]), "no values"),
        (lambda: estimate_rate([0.5, -0.5]), "-0.5.*from 0 to 1"),
        (lambda: estimate_difference([math.nan]), "nan.*from -1 to 1"),
        (lambda: estimate_rate([1, 0], ["a"]), "2 values and 1 clusters"),
        (lambda: tasks_for_difference([1, 0], 0.1, ["a", "a"]), "only one task or cluster"),
    ],
)
def test_impossible_values_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_import_is_light():
    check = "import sys, huerto.stats; sys.exit(bool({'scipy.stats', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


if __name__ == "__main__":
    print("Coverage: clusters, then for each shape the worst setting of a rate / of a difference")
    for count in (3, 10, 30, 60):
        worst = {shape: coverage(shape, count, trials=2000).min(axis=0) for shape in SIZES}
        print(count, *(f"{shape} {rate:.1%} / {change:.1%}" for shape, (rate, change) in worst.items()))
    for rates in [(0.5, 0.5), (0.3, 0.4), (0.1, 0.2), (0.03, 0.03)]:
        print("Width", rates, *(f"{width_over_ideal(rates, within, 4000):.2f}" for within in (0.05, 0.4)))
    for plan in PLANS:
        print("Power from a rate", plan, f"{power_of_rate_plan(*plan, trials=4000):.0%}")
    for pilot in PILOTS:
        print("Power from a pilot", pilot, f"{power_of_pilot_plan(*pilot, trials=4000):.0%}")
