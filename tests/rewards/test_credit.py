from dataclasses import replace

import pytest
from parts import episode

from huerto.learner.objectives import OBJECTIVES
from huerto.rewards.credit import gae, tree_values
from huerto.training.advantages import credit_for
from huerto.types import Turn


def path(id, words, reward, replayed=0):
    turns = [Turn(word, ids=tuple(word.encode())) for word in words.split()]
    return replace(episode(id, turns, reward), replayed_turns=replayed)


def test_tree_values_credit_the_turn_that_made_the_difference():
    gains = tree_values(
        [path("won", "same a x", 1), path("lost", "same b y", 0), path("gone", "same c", None)]
    )
    assert gains == {"won": [0, 0.5, 0.5], "lost": [0, -0.5, -0.5]}


def test_forks_sharpen_a_branchs_value_and_do_not_weigh_it_more():
    forks = [path(f"fork{n}", f"a y{n}", 0, replayed=1) for n in range(3)]
    gains = tree_values([path("lucky", "a x", 1), path("other", "b x", 0.75), *forks])
    assert gains["lucky"] == [-0.25, 0.75] and gains["other"] == [0.25, 0.25] and gains["fork0"] == [0, -0.25]


def test_gae_runs_from_one_step_differences_to_the_return_minus_the_value():
    played, values = [path("e", "a b c", 1)], {"e": [0.2, 0.6, 0.5]}
    assert gae(played, values, 0)["e"] == pytest.approx([0.4, -0.1, 0.5])
    assert gae(played, values, 1)["e"] == pytest.approx([0.8, 0.4, 0.5])


def test_a_baseline_is_the_groups_or_the_batchs_and_can_be_scaled():
    groups = [[path("a", "x", 1), path("b", "y", 0.5)], [path("c", "x", 0), path("d", "y", 0)]]
    assert credit_for("group")(groups) == {"a": [0.25], "b": [-0.25], "c": [0], "d": [0]}
    assert credit_for("group", scaled=True)(groups) == {"a": [1], "b": [-1], "c": [0], "d": [0]}
    assert credit_for("batch")(groups)["c"] == [-0.375]


@pytest.mark.parametrize(
    ("name", "expected"), [("default", [1 / 2, 1 / 2]), ("grpo", [1 / 2, 1 / 6]), ("dapo", [1 / 4, 1 / 4])]
)
def test_each_loss_has_its_own_mean_over_tokens(name, expected):
    played = [path("short", "a", 1), path("long", "a bc", 0)]
    assert list(OBJECTIVES[name].weights(played, played).values()) == expected


def test_scaling_does_not_make_rounding_look_large():
    gains = credit_for("group", scaled=True)([[path("a", "x", 1e-4), path("b", "y", 0)]])
    assert 0 < gains["a"][0] < 0.01
