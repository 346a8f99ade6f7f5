"""Models of real shapes with random weights, so that nothing is downloaded."""

import gc
import random
import warnings

import pytest
import torch
from parts import byte_tokenizer, episode, gradient, sample, stock_backward, stock_logprobs
from transformers import AutoModelForCausalLM, Qwen3Config

from huerto.engine.engine import Engine
from huerto.learner.examples import reinforce
from huerto.learner.learner import Learner
from huerto.learner.passes import log_likelihoods
from huerto.model.kernels import restore
from huerto.model.loading import Tuning, rank_for, tuned

pytestmark = pytest.mark.gpu

QWEN3 = {"vocab_size": 151_936, "num_key_value_heads": 8, "head_dim": 128, "max_position_embeddings": 40_960}
SHAPES = {
    "1.7B": {
        "hidden_size": 2048,
        "intermediate_size": 6144,
        "num_hidden_layers": 28,
        "num_attention_heads": 16,
    },
    "4B": {
        "hidden_size": 2560,
        "intermediate_size": 9728,
        "num_hidden_layers": 36,
        "num_attention_heads": 32,
    },
}


def qwen3(size, **changes):
    config = Qwen3Config(**QWEN3 | SHAPES[size] | changes, tie_word_embeddings=True, eos_token_id=2)
    torch.manual_seed(0)
    with torch.device("cuda"):
        return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def prompt(length, seed=0):
    return random.Random(seed).choices(range(3, 150_000), k=length)


def examples_of(turns):
    return [row for n, t in enumerate(turns) for row in reinforce(episode(n, [t], 0), [n % 2 - 0.5], 0.1)]


@pytest.fixture(autouse=True)
def empty_card():
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    yield
    torch.cuda.set_per_process_memory_fraction(1.0)


def test_the_value_head_fits_and_a_frozen_model_reads_the_samplers_probabilities():
    model = tuned(qwen3("1.7B", num_hidden_layers=4), byte_tokenizer(), Tuning(16))
    turns = sample(Engine(model), [[*prompt(300, n), 7 + n % 2] for n in range(16)], max_tokens=16)
    played = [episode(n, [turn], n % 2) for n, turn in enumerate(turns)]
    theirs = log_likelihoods(model, examples_of(turns))
    assert list(theirs.values()) == pytest.approx([sum(turn.logprobs) for turn in turns], abs=0.5)
    learner = Learner(model, fits_values=True)
    learner.update([row for e in played for row in reinforce(e, [0.1], 0.1, e.reward)], 0)
    values = learner.values(played)
    assert [round(values[e.id][0]) for e in played] == [e.reward for e in played]


@pytest.mark.parametrize("rank", [0, 16])
def test_the_sampler_and_the_learner_agree_across_updates(rank):
    model = tuned(qwen3("1.7B"), byte_tokenizer(), Tuning(rank))
    assert not model.slow_reason
    engine, learner, drawn = Engine(model), Learner(model), []
    for _ in range(3):
        drawn.append(turns := sample(engine, [prompt(700), prompt(300, 1)] * 4, max_tokens=24))
        engine.release()
        update = learner.update(examples_of(turns), 1e-4)
        assert update.sampled_tokens > 100 and update.mean_gap < 0.05 and update.max_gap < 0.5
    assert drawn[0] != drawn[1] != drawn[2]


@pytest.mark.parametrize("rank", [0, 16])
def test_bf16_follows_the_stock_model_in_fp32(rank):
    def build():
        model = tuned(qwen3("1.7B", num_hidden_layers=4), byte_tokenizer(), Tuning(rank))
        for name, weight in model.trainable().items():
            if "lora_B" in name:
                torch.nn.init.normal_(weight, std=0.01)
        return model

    model, stock = build(), build().module.float()
    restore(stock)
    stock.set_attn_implementation("sdpa")
    turns = sample(Engine(model), [prompt(1500)] * 3 + [prompt(90, 1)], max_tokens=40)
    for turn in turns:
        expected = stock_logprobs(stock, turn.context + turn.ids)[-len(turn.ids) :].cpu()
        assert (torch.tensor(turn.logprobs) - expected).abs().mean() < 0.03
    Learner(model, max_tokens=600).backward(examples := examples_of(turns))
    stock_backward(stock, examples)
    assert (gradient(model.module) - gradient(stock)).norm() < 0.05 * gradient(stock).norm()


def test_the_host_does_not_wait_for_each_token():
    engine = Engine(tuned(qwen3("1.7B", num_hidden_layers=2), byte_tokenizer(), None))
    sample(engine, [prompt(50)] * 8, max_tokens=160)
    with warnings.catch_warnings(record=True, action="always") as waits:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            turns = sample(engine, [prompt(50)] * 8, seed=8, max_tokens=160)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert max(len(turn.ids) for turn in turns) == 160
    assert 1 <= sum("synchronizing" in str(wait.message) for wait in waits) <= 160 // 16 + 1


def test_a_mask_holds_and_the_learner_replays_it():
    model = tuned(qwen3("1.7B", num_hidden_layers=2, vocab_size=259), byte_tokenizer(), Tuning())
    turns = sample(Engine(model), [[5, 6, 7]] * 8, 'start: ("yes" | "no"){6} "."')
    assert all(set(byte_tokenizer().decode(turn.ids[:-1])) <= set("yesno.") for turn in turns)
    update = Learner(model).backward(examples_of(turns))
    assert update.sampled_tokens >= 48 and update.mean_gap < 0.05


def test_a_4b_model_trains_on_a_24_gb_card_by_default():
    card = 23.5e9  # what such a card leaves beside CUDA's own context
    torch.cuda.set_per_process_memory_fraction(min(card / torch.cuda.mem_get_info()[1], 1.0))
    stock = qwen3("4B")
    model = tuned(stock, byte_tokenizer(), Tuning(rank_for(stock)))
    engine, learner = Engine(model), Learner(model)
    assert model.lora_rank and model.max_context >= 16_000
    long = [prompt(model.max_context - 100), *(prompt(4000, seed) for seed in range(1, 15))]
    assert sum(map(len, long)) > engine.capacity  # so the cache must evict
    for contexts in (long, long[1:3]):
        turns = sample(engine, contexts, max_tokens=32)
        engine.release()
        update = learner.update(examples_of(turns[:4]), 1e-4)
        assert update.gradient_norm > 0 and update.mean_gap < 0.05
    assert torch.cuda.max_memory_reserved() <= card
