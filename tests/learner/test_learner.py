from dataclasses import replace
from functools import partial
from statistics import fmean

import pytest
import torch
from parts import (
    episode,
    gradient,
    sample,
    small_tokenizer,
    stock_backward,
    stock_logprobs,
    tiny_model,
    tiny_stock,
    tokenizer,
)
from peft import PeftModel
from torch import nn

from huerto.engine.engine import Engine
from huerto.learner.examples import imitate
from huerto.learner.examples import reinforce as rows_of
from huerto.learner.learner import Learner
from huerto.learner.optimizer import Adam
from huerto.model.loading import Tuning, load_model
from huerto.model.network import Model
from huerto.rewards.scoring import Rewards
from huerto.rewards.tries import advantages
from huerto.settings import DEFAULT_MODEL
from huerto.training.reference import Reference
from huerto.types import Turn

PROMPT = list(range(100, 170))
WORDS = 'start: ("yes" | "no" | "maybe so"){3} /[a-z]{1,4}/ "."'


def reinforce(groups, skip=()):
    gains = {e.id + str(n): advantages(group).get(e.id) for n, group in enumerate(groups) for e in group}
    return [
        row
        for n, group in enumerate(groups)
        for e in group
        if (found := gains[e.id + str(n)])
        for row in rows_of(
            e, [0 if turn in skip else gain for turn, gain in enumerate(found)], 1 / len(gains)
        )
    ]


def group_of(engine, prompt=PROMPT, size=6, grammar=None, **settings):
    """Episodes of two turns, with rewards that differ."""
    first = sample(engine, [prompt] * size, grammar, max_tokens=8, **settings)
    second = sample(
        engine, [[*t.context, *t.ids, 9, 10] for t in first], grammar, 50, max_tokens=8, **settings
    )
    return [episode(n, turns, n % 3) for n, turns in enumerate(zip(first, second, strict=True))]


@pytest.mark.parametrize(
    "settings", [{}, {"temperature": 0.6}, {"top_p": 0.8}, {"temperature": 1.4, "top_p": 0.9}]
)
@pytest.mark.parametrize("grammar", [None, WORDS])
def test_log_probabilities_equal_the_samplers(grammar, settings):
    model = tiny_model()
    update = Learner(model).backward(reinforce([group_of(Engine(model), grammar=grammar, **settings)]))
    assert update.sampled_tokens > 20
    assert update.max_gap < 1e-4


@pytest.mark.parametrize(("dtype", "mean", "most"), [("float32", 1e-5, 1e-4), ("bfloat16", 0.05, 0.5)])
def test_log_probabilities_equal_the_samplers_on_a_real_model_across_updates(dtype, mean, most):
    model = load_model(DEFAULT_MODEL, dtype, Tuning())
    engine, learner = Engine(model), Learner(model)
    for _ in range(2):
        update = learner.update(reinforce([group_of(engine, tokenizer().encode("def add(a, b):"), 4)]), 1e-4)
        assert update.sampled_tokens > 20
        assert update.mean_gap < mean and update.max_gap < most


def test_stale_tokens_are_told_from_fresh_ones():
    model = tiny_model()
    examples, learner = reinforce([group_of(Engine(model))]), Learner(model)
    learner.update(examples, 1e-2)
    fresh = reinforce([group_of(Engine(model), [5, 6])])
    update = learner.update(examples + fresh, 1e-2)
    assert 0 < update.stale_tokens < update.sampled_tokens
    assert update.stale_gap > 0.05 and update.max_gap < 1e-4


@pytest.mark.parametrize(("length", "max_tokens"), [(70, 10_000), (70, 110), (70, 16), (1400, 600)])
def test_a_trees_gradient_equals_the_sum_of_its_paths(length, max_tokens):
    model, stock = tiny_model(), tiny_stock()
    engine, prompt = Engine(model), list(range(100, 100 + length))
    groups = [group_of(engine, prompt, 4), group_of(engine, [*prompt[:30], 7], 3)]
    groups[0].append(episode("twin", groups[0][0].turns, 5))  # the same path, with the opposite advantage
    examples = reinforce(groups) + imitate("shown", groups[1][0].turns, 0.3)
    Learner(model, max_tokens).backward(examples)
    stock_backward(stock, examples)
    expected = gradient(stock)
    assert (gradient(model.module) - expected).norm() < 1e-4 * expected.norm()


def test_each_distinct_token_is_computed_once():
    model = tiny_model()
    examples = reinforce([group_of(Engine(model), grammar=WORDS)])
    distinct = {e.ids[:stop] for e in examples for stop in range(1, len(e.ids))}
    assert Learner(model).backward(examples).distinct_tokens == len(distinct)


def test_the_clip_and_the_cap_on_importance_apply_to_each_episode_on_a_shared_path():
    model = tiny_model()
    [turn] = sample(Engine(model), [PROMPT], max_tokens=1)
    stale = replace(turn, logprobs=(turn.logprobs[0] - 1,))  # a ratio of e
    update = Learner(model).backward(reinforce([[episode(0, [stale], 1), episode(1, [stale], 0)]]))
    assert update.loss == pytest.approx(-(1.28 * 0.5 - 2 * 0.5) / 2, abs=1e-4)


def test_forced_tokens_have_no_gradient():
    model = tiny_model()
    turns = sample(Engine(model), [PROMPT] * 2, 'start: "one two"')
    assert Learner(model).backward(reinforce([[episode(n, [t], n) for n, t in enumerate(turns)]])).loss == 0
    assert all(weight.grad is None for weight in model.module.parameters())


def test_tokens_left_out_of_the_loss_do_not_change_its_scale():
    group = group_of(Engine(tiny_model()))
    parts = []
    for skip in ({0}, {1}, set()):
        model = tiny_model()
        Learner(model).backward(reinforce([group], skip))
        parts.append(gradient(model.module))
    torch.testing.assert_close(parts[0] + parts[1], parts[2], atol=1e-4, rtol=1e-3)


def test_rewards_that_differ_by_rounding_teach_nothing():
    model = tiny_model()
    group = [episode(n, e.turns, 1 + n * 1e-9) for n, e in enumerate(group_of(Engine(model)))]
    assert reinforce([group]) == []
    Learner(model).update([], 1.0)
    assert all(map(torch.equal, model.module.parameters(), tiny_stock().parameters()))


def test_an_episode_of_five_rows_counts_once_and_an_unscored_one_not_at_all():
    apart = [Turn("", context=(n, 5), ids=(6,), logprobs=(-1.0,)) for n in range(5)]
    rows = reinforce(
        [[episode("five", apart, 1), episode("one", apart[:1], 0), episode("lost", apart, None)]]
    )
    assert [(row.episode, row.advantages[-1]) for row in rows] == [("five", 0.5)] * 5 + [("one", -0.5)]
    assert [row.ids for row in rows[:5]] == [turn.context + turn.ids for turn in apart]


def test_updates_too_small_for_bf16_add_up():
    weight = nn.Parameter(torch.ones(8, dtype=torch.bfloat16))
    adam = Adam({"weight": weight})
    for _ in range(500):
        weight.grad = torch.full_like(weight, 0.1)
        adam.step(1e-4)
    assert weight[0].item() == pytest.approx(0.95, abs=0.006)


@pytest.mark.parametrize("rank", [0, 4])
def test_a_short_run_makes_reward_rise(tiny_folder, rank):
    model = load_model(str(tiny_folder), "float32", Tuning(rank))
    engine, learner, rates = Engine(model), Learner(model), []
    wanted = {100: "yes", 200: "no"}
    for step in range(25):
        groups = []
        for cue, answer in wanted.items():
            turns = sample(engine, [[cue] * 3] * 8, 'start: "yes" | "no" | "maybe"', 100 * step)
            rewards = [float(tokenizer().decode(turn.ids[:-1]) == answer) for turn in turns]
            groups.append([episode(n, [turn], rewards[n]) for n, turn in enumerate(turns)])
            rates.append(fmean(rewards))
        learner.update(reinforce(groups), 1e-2)
    assert fmean(rates[:2]) < 0.6 and fmean(rates[-8:]) > 0.9


def test_stock_peft_loads_an_adapter_and_gives_our_log_probabilities(tiny_folder, tmp_path):
    model = load_model(str(tiny_folder), "float32", Tuning(4))
    engine = Engine(model)
    Learner(model).update(reinforce([group_of(engine)]), 1e-2)
    model.save(tmp_path)
    [turn] = sample(engine, [PROMPT], max_tokens=1)
    stock = partial(tiny_stock, vocabulary=small_tokenizer())
    adapted, base = (
        module(torch.tensor([PROMPT])).logits[0, -1].log_softmax(-1)[turn.ids[0]].item()
        for module in (PeftModel.from_pretrained(stock(), tmp_path), stock())
    )
    assert turn.logprobs[0] == pytest.approx(adapted, abs=1e-4)
    assert abs(adapted - base) > 1e-2


def test_a_reference_with_the_same_weights_charges_nothing_and_another_the_k1_estimate():
    model, rewards = tiny_model(), Rewards(without_guards={"outcome-first"})
    group = group_of(Engine(model), grammar=WORDS, temperature=0.7)
    assert all(
        abs(e.score.terms.get("kl", 0)) < 1e-3 for e in Reference(model, 1, rewards).charge([group])[0]
    )
    other = tiny_stock(initializer_range=0.1)
    played = group_of(Engine(model))[0]
    [[charged]] = Reference(Model(other, tokenizer()), 0.5, rewards).charge([[played]])
    stock = tiny_stock(initializer_range=0.1)
    theirs = sum(stock_logprobs(stock, t.context + t.ids)[-len(t.ids) :].sum().item() for t in played.turns)
    ours = sum(sum(turn.logprobs) for turn in played.turns)
    assert charged.score.terms["kl"] == pytest.approx(-0.5 * (ours - theirs), abs=1e-3)


def test_the_value_head_learns_what_a_state_will_earn_and_is_restored(tmp_path):
    def played(n):
        turns = [
            Turn("", context=(9, 50 + n, *[cue] * depth), ids=(6,))
            for depth, cue in ((1, 7), (2, 100 + n % 2))
        ]
        return episode(n, turns, n % 2)

    learner, fresh = Learner(tiny_model(initializer_range=0.02), fits_values=True), [played(100), played(101)]
    assert learner.values(fresh) is None
    learner.update([row for e in map(played, range(100)) for row in rows_of(e, [0, 0], 1, e.reward)], 0)
    values = learner.values(fresh)
    assert values["100"][1] < 0.25 and values["101"][1] > 0.75 and 0.2 < values["100"][0] < 0.8
    learner.save(tmp_path / "snapshot")
    (other := Learner(tiny_model(initializer_range=0.02), fits_values=True)).restore(tmp_path / "snapshot")
    assert other.values(fresh) == values
