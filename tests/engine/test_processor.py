import asyncio

import torch
from parts import (
    assert_stock,
    byte_tokenizer,
    episode,
    gradient,
    sample,
    small_tokenizer,
    tiny_model,
    tiny_stock,
)

from huerto.engine.engine import Engine
from huerto.engine.processor import Processor
from huerto.learner.examples import reinforce
from huerto.learner.learner import Learner
from huerto.model.network import Model
from huerto.types import Sampling


def test_a_live_request_passes_earlier_background_work_while_another_model_learns(device):
    def model():
        return Model(tiny_stock(vocabulary=byte_tokenizer()).to(device), byte_tokenizer())

    processor, order = Processor(), []
    engine, learner = Engine(model(), 20_000, processor), Learner(model(), borrow=processor.borrowed)
    examples = reinforce(episode(0, sample(Engine(learner.model), [[5] * 300], max_tokens=8), 1), [1], 1)

    async def ask(number, size, is_live):
        turn = await engine.sample([number + 3] * size, Sampling(max_tokens=4), is_live=is_live)
        order.append(number)
        return turn

    async def all_at_once():
        learning = asyncio.to_thread(learner.update, examples, 1e-3)
        return await asyncio.gather(learning, *(ask(n, 1500, False) for n in range(3)), ask(3, 100, True))

    update, *turns = asyncio.run(all_at_once())
    assert order[0] == 3 and update.max_gap < 1e-3
    assert_stock(tiny_stock(vocabulary=byte_tokenizer()).to(device), turns, 1e-3)


def test_giving_way_leaves_the_gradient_as_it_is():
    plain, shared = (tiny_model(vocabulary=small_tokenizer()) for _ in range(2))
    examples = reinforce(episode(0, sample(Engine(plain), [[5, 6, 7] * 40], max_tokens=8), 1), [1], 1)
    Learner(plain, 64).backward(examples)
    with (learner := Learner(shared, 64, borrow=Processor().borrowed))._on_device():
        learner.backward(examples)
    torch.testing.assert_close(gradient(shared.module), gradient(plain.module))
