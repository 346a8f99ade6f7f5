import math
import random
from dataclasses import replace

import pytest

from huerto.errors import InputError
from huerto.evals.comparison import compare_results, power_from_rate, power_from_results
from huerto.evals.results import Result


def solving(solved, tasks=100, cluster_size=None):
    """Results in which the first `solved` tasks succeed."""
    return [
        Result(f"t{n}", n < solved, f"c{n // cluster_size}" if cluster_size else None) for n in range(tasks)
    ]


def test_pairing_finds_a_gain_that_the_two_intervals_hide():
    found = compare_results(solving(50), solving(62))
    assert (found.verdict, found.tasks, found.a.mean, found.b.mean) == ("better", 100, 0.5, 0.62)
    assert found.difference.mean == pytest.approx(0.12)
    assert found.a.high > found.b.low


def test_swapping_the_sides_mirrors_the_verdict():
    forward, back = compare_results(solving(50), solving(62)), compare_results(solving(62), solving(50))
    assert back.verdict == "worse"
    assert back.difference.high == pytest.approx(-forward.difference.low)


def test_a_gain_in_two_clusters_is_inconclusive_whichever_side_names_them():
    for a, b in [(10, 10), (10, None), (None, 10)]:
        found = compare_results(solving(50, cluster_size=a), solving(70, cluster_size=b))
        assert (found.verdict, found.clusters) == ("inconclusive", 10)


def test_three_tasks_prove_nothing_however_often_they_are_sampled():
    found = compare_results(solving(0, tasks=3) * 100, solving(3, tasks=3) * 100)
    assert (found.verdict, found.difference.mean, found.tasks) == ("inconclusive", 1, 3)


def test_equal_results_leave_room_for_a_difference():
    found = compare_results(solving(50), solving(50))
    assert found.verdict == "inconclusive"
    assert (found.difference.low, found.difference.high) == pytest.approx((-0.03, 0.03))


def test_the_order_of_rows_changes_nothing():
    a, b = solving(41, cluster_size=3) + solving(13) * 2, solving(57)
    shuffle = random.Random(0).sample
    assert compare_results(shuffle(a, len(a)), shuffle(b, len(b))) == compare_results(a, b)


def test_what_is_left_out_is_counted():
    a = [Result("both", True, harness="h1"), Result("both", None), Result("x", False), Result("y", False)]
    b = [Result("both", False, harness="h3"), Result("y", None), Result("z", True, harness="h2")] * 2
    found = compare_results(a, b)
    assert (found.tasks, found.a.mean, found.b.mean, found.difference.mean) == (1, 1, 0, -1)
    assert (found.only_a, found.only_b, found.unscored_a, found.unscored_b) == (2, 1, 1, 2)
    assert (found.harnesses_a, found.harnesses_b) == (("h1",), ("h2", "h3"))


@pytest.mark.parametrize(
    ("b", "message"),
    [
        ([Result("other", True)], "No task is scored on both sides.*'t'.*'other'"),
        ([Result("t", None)], "B has none scored"),
        ([Result("t", True, "g")], "'t' is in the clusters 'f' and 'g'"),
    ],
)
def test_results_that_cannot_be_paired_are_refused(b, message):
    with pytest.raises(InputError, match=message):
        compare_results([Result("t", True, "f")], b)


def test_power_from_a_rate_is_for_each_side():
    assert power_from_rate(0.5, 0.1) == 388


def test_clusters_of_equal_tasks_multiply_the_tasks_needed():
    a, b = solving(500, 1000, cluster_size=5), solving(700, 1000, cluster_size=5)
    independent = power_from_results(*([replace(r, cluster=None) for r in side] for side in (a, b)), 0.05)
    assert independent == pytest.approx(7.849 * 0.2 * 0.8 / 0.05**2, rel=0.01)
    assert power_from_results(a, b, 0.05) == pytest.approx(5 * independent, rel=0.01)


def test_more_samples_of_noisy_tasks_need_fewer_tasks():
    rng = random.Random(0)

    def needed(samples):
        a, b = ([Result(str(n), rng.random() < 0.5) for n in list(range(3000)) * samples] for _ in "ab")
        return power_from_results(a, b, 0.05)

    assert needed(1) == pytest.approx(4 * needed(4), rel=0.1)


@pytest.mark.parametrize(
    ("rate", "effect", "message"),
    [
        (30, 0.1, "rate is 30.*30% as 0.3"),
        (-0.1, 0.2, "rate is -0.1"),
        (math.nan, 0.1, "rate is nan"),
        (0.3, math.nan, "effect is nan"),
        (0.3, 5, "effect is 5.*5 points as 0.05"),
        (0.3, 0, "effect is 0"),
        (0.3, 1e-200, "effect is 1e-200"),
        (0.95, 0.1, "make 1.05.*from -0.95 to 0.05"),
        (0.05, -0.1, "make -0.05"),
    ],
)
def test_impossible_plans_are_refused(rate, effect, message):
    with pytest.raises(InputError, match=message):
        power_from_rate(rate, effect)


@pytest.mark.parametrize("effect", [0, math.nan, math.inf, 5])
def test_impossible_effects_are_refused_with_results_too(effect):
    with pytest.raises(InputError, match="The effect is"):
        power_from_results(solving(50), solving(60), effect)
