import asyncio
from collections import Counter

import pytest
import torch
from parts import assert_stock, sample, stock_logprobs, tiny_model, tiny_stock, tokenizer
from scipy.stats import chisquare

from huerto.engine import sampler
from huerto.engine.engine import Engine
from huerto.errors import ContextFull
from huerto.model.loading import load_model, load_stock
from huerto.model.network import Model
from huerto.settings import DEFAULT_MODEL
from huerto.types import Sampling

SHARED = list(range(100, 190))
CONTEXTS = [SHARED, SHARED, [*SHARED, 7, 8], SHARED[:40], [*SHARED[:50], *range(900, 1900)], [5]]


def test_log_probabilities_equal_stock_transformers():
    assert_stock(tiny_stock(), sample(Engine(tiny_model()), CONTEXTS, max_tokens=12))


def test_a_real_model_matches_stock_while_it_drafts_from_its_context():
    context = tokenizer().encode("x = [1, 2, 3, 4, 5]\n" * 4)
    turns = sample(Engine(load_model(DEFAULT_MODEL, "float32")), [context] * 3, max_tokens=24)
    assert_stock(load_stock(DEFAULT_MODEL, "float32")[0], turns)


def test_a_prefix_is_computed_once_and_lives_across_turns():
    engine = Engine(tiny_model())
    first = sample(engine, [SHARED] * 8, max_tokens=1)
    assert engine.computed_tokens == len(SHARED)
    assert len({turn.ids for turn in first}) > 1
    sample(engine, [[*SHARED, 3, 4]], max_tokens=1)
    assert engine.computed_tokens == len(SHARED) + 2


def test_a_small_cache_changes_no_draw():
    contexts = [list(range(n, n + 60)) for n in range(100, 1000, 100)] * 2
    roomy, tight = (sample(Engine(tiny_model(), size), contexts, max_tokens=10) for size in (5000, 150))
    assert [turn.ids for turn in tight] == [turn.ids for turn in roomy]


def test_rollouts_at_one_node_are_independent_draws_from_its_masked_distribution():
    letters = [tokenizer().encode(letter)[0] for letter in "abc"]
    context = letters * 3  # so that every draw has a draft, which must not tilt it
    turns = sample(
        Engine(tiny_model()), [context] * 1500, 'start: /[abc]/ "!" /[abc]/', temperature=2, max_tokens=1
    )
    chances = (tiny_stock()(torch.tensor([context])).logits[0, -1, letters].double() / 2).softmax(-1).detach()
    counts = Counter(turn.ids[0] for turn in turns)
    assert chisquare([counts[letter] for letter in letters], chances * 1500).pvalue > 0.01


def test_drafts_change_no_draw(monkeypatch):
    context, grammar = tokenizer().encode("a b a b a c a b"), 'start: (" a" | " b" | " c"){20}'
    drafted = sample(Engine(tiny_model()), [context] * 8, grammar)
    monkeypatch.setattr("huerto.engine.request.Request.feasible", lambda self, guess: [])
    assert [t.ids for t in sample(Engine(tiny_model()), [context] * 8, grammar)] == [t.ids for t in drafted]


def test_a_turn_drawn_again_follows_the_trail_to_the_same_tokens(monkeypatch):
    grammar, engine = 'start: (" a" | " b"){3}', Engine(tiny_model())
    sample(engine, [SHARED] * 4, grammar, seed=100, temperature=2)
    again, fresh = (sample(e, [SHARED] * 30, grammar, temperature=2) for e in (engine, Engine(tiny_model())))
    assert [turn.ids for turn in again] == [turn.ids for turn in fresh]
    assert len({turn.ids for turn in fresh}) > 2
    monkeypatch.delattr("huerto.engine.sampler.Sampler.step")
    assert sample(engine, [SHARED] * 30, grammar, temperature=2) == again


def test_forced_tokens_need_no_forward_pass():
    engine = Engine(tiny_model())
    [turn] = sample(engine, [SHARED], 'start: "one two three"')
    assert (tokenizer().decode(turn.ids), set(turn.logprobs)) == ("one two three<|im_end|>", {0})
    assert engine.computed_tokens == 0


def test_no_kv_outlives_its_weights():
    model, stock = tiny_model(), tiny_stock()
    engine = Engine(model)
    sample(engine, [SHARED], max_tokens=4)
    for module in (model.module, stock):
        module.model.layers[0].self_attn.v_proj.weight.data.mul_(-2)
    model.version += 1
    turns = sample(engine, [SHARED], max_tokens=4)
    assert_stock(stock, turns)
    assert turns[0].versions == (1,) * 4


def test_each_end_token_ends_a_turn_and_none_is_added():
    stock = tiny_stock()
    stock.generation_config.eos_token_id = [2, 0]
    engine = Engine(Model(stock, tokenizer()))
    turns = sample(engine, [SHARED] * 40, 'start: "a"', temperature=2)
    assert {(turn.ids[1:], turn.cut_off) for turn in turns} == {((2,), False), ((0,), False)}
    [cut] = sample(engine, [SHARED], max_tokens=3)
    assert cut.cut_off and len(cut.ids) == 3 and not {0, 2} & set(cut.ids)


def test_a_full_context_is_said_to_be_full():
    with pytest.raises(ContextFull):
        sample(Engine(tiny_model(max_position_embeddings=64)), [SHARED])


def test_requests_join_and_leave_between_steps():
    engine, order = Engine(tiny_model()), []

    async def ask(name, max_tokens):
        await engine.sample(SHARED, Sampling(max_tokens=max_tokens))
        order.append(name)

    async def play():
        long, dropped = asyncio.create_task(ask("long", 40)), asyncio.create_task(ask("dropped", 40))
        await ask("short", 2)
        dropped.cancel()
        await ask("late", 2)
        await long

    asyncio.run(play())
    assert order == ["short", "late", "long"]


@pytest.mark.parametrize("settings", [{}, {"temperature": 0}, {"temperature": 0.7, "top_p": 0.8}])
def test_bursts_on_the_device_change_no_draw(monkeypatch, settings):
    def two_turns(engine):
        first = sample(engine, CONTEXTS[:4], max_tokens=21, **settings)
        return first + sample(engine, [[*t.context, *t.ids[:-3], 9] for t in first], max_tokens=7, **settings)

    plain = two_turns(Engine(tiny_model()))
    monkeypatch.setitem(sampler._BURST_TOKENS, "cpu", 8)
    monkeypatch.delattr(sampler.Sampler, "_draw")
    for expected, found in zip(plain, two_turns(Engine(tiny_model(), 400)), strict=True):
        assert found.ids == expected.ids
        assert found.logprobs == pytest.approx(expected.logprobs, abs=1e-4)


def test_weights_swapped_in_flight_give_each_token_its_own_version():
    model, stocks = tiny_model(), [tiny_stock(), tiny_stock()]
    engine = Engine(model)
    sample(engine, [SHARED], max_tokens=6, temperature=0)  # leaves a trail of the old weights

    async def play():
        turn = asyncio.create_task(engine.sample(SHARED, Sampling(max_tokens=30)))
        for _ in range(6):
            await asyncio.sleep(0)
        for module in (model.module, stocks[1]):
            module.model.layers[0].self_attn.v_proj.weight.data.mul_(-2)
        model.version += 1
        return await turn

    turn = asyncio.run(play())
    assert set(turn.versions) == {0, 1} and list(turn.versions) == sorted(turn.versions)
    each = [stock_logprobs(stock, turn.context + turn.ids)[len(SHARED) - 1 :].tolist() for stock in stocks]
    expected = [each[version][index] for index, version in enumerate(turn.versions)]
    assert turn.logprobs == pytest.approx(expected, abs=1e-4)
