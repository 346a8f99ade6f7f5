"""Each family as a tiny random model, against stock transformers."""

import pytest
from parts import assert_stock, byte_tokenizer, episode, gradient, sample, stock_backward, tiny_stock

from huerto.engine.engine import Engine
from huerto.learner.examples import reinforce
from huerto.learner.learner import Learner
from huerto.model.network import Model

WINDOWS = {"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
HYBRID = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "head_dim": 32,
}
FAMILIES = {
    "llama": ({"num_attention_heads": 6, "hidden_size": 48}, None),
    "qwen2": ({}, None),
    "qwen3": ({}, None),
    "qwen3_moe": (EXPERTS, None),
    "mistral": ({"sliding_window": 16}, None),
    "gemma3_text": (WINDOWS, None),
    "granite": ({"logits_scaling": 4.0}, None),
    "qwen3_5_text": (HYBRID, "it has linear_attention layers"),
    "gemma2": (WINDOWS, "its attention uses softcap"),
}
PROMPT = list(range(100, 190))


@pytest.mark.parametrize("kind", FAMILIES)
def test_log_probabilities_and_gradients_equal_stock_ones(kind, device):
    options, slow_reason = FAMILIES[kind]
    stock, own = (tiny_stock(kind, byte_tokenizer(), **options).to(device) for _ in range(2))
    model = Model(own, byte_tokenizer())
    assert model.slow_reason == slow_reason
    engine = Engine(model)
    first = sample(engine, [PROMPT, PROMPT, PROMPT, [*PROMPT[:40], 7], [5]], max_tokens=20)
    second = sample(engine, [[*turn.context, *turn.ids, 9, 10] for turn in first], seed=9, max_tokens=5)
    assert_stock(stock, first + second)

    episodes = [episode(n, turns, 0) for n, turns in enumerate(zip(first, second, strict=True))]
    examples = [row for n, e in enumerate(episodes) for row in reinforce(e, [n - 1.5, 1], 0.1)]
    update = Learner(model, max_tokens=48).backward(examples)
    assert update.max_gap < 1e-4 and update.sampled_tokens > 50
    stock_backward(stock, examples)
    assert (gradient(own) - gradient(stock)).norm() < 1e-4 * gradient(stock).norm()
