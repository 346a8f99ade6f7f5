import numpy as np
import pytest
import torch
from parts import byte_tokenizer, tiny_stock, tokenizer

from huerto.errors import InputError
from huerto.model.attention import NO_WINDOW
from huerto.model.attention_dense import Fused, Products
from huerto.model.blocks import batches_of
from huerto.model.layout import Branch, Layout
from huerto.model.loading import load_model
from huerto.model.network import Model
from huerto.model.pool import Pool


def cells(count, length, window=NO_WINDOW):
    branches = [Branch([5] * length, np.arange(length) + length * n, length) for n in range(count)]
    return sum(batch.visible.size for batch in batches_of(branches, window))


def test_attention_grows_with_the_prefixes_not_with_the_square_of_the_tree():
    assert cells(40, 200) <= 10.1 * cells(4, 200)
    assert cells(1, 20_000, window=512) <= 14 * cells(1, 2000, window=512)


def test_a_model_whose_logits_we_would_change_is_refused():
    stock = tiny_stock(vocabulary=byte_tokenizer())
    stock.register_forward_hook(lambda module, inputs, output: setattr(output, "logits", output.logits * 2))
    with pytest.raises(InputError, match="other logits"):
        Model(stock, byte_tokenizer())


def test_a_model_that_cannot_fit_is_refused_with_the_figures(monkeypatch):
    monkeypatch.setattr("huerto.model.hardware.memory_bytes", lambda device: 30_000_000)
    Model(tiny_stock().requires_grad_(False), tokenizer())
    with pytest.raises(InputError, match=r"GB before any token.*--lora-rank"):
        Model(tiny_stock(), tokenizer())


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot load the model .*nothing"):
        load_model(str(tmp_path / "nothing"))


def test_bf16_gradients_follow_stock_ones(device):
    ids, vocabulary = list(range(100, 200)), byte_tokenizer()
    stock = tiny_stock(vocabulary=vocabulary)
    ours = Model(tiny_stock(vocabulary=vocabulary).to(device, torch.bfloat16), vocabulary)
    assert not ours.slow_reason
    stock(torch.tensor([ids])).logits[0].log_softmax(-1)[:, 7].sum().backward()
    hidden = ours.hidden(Layout.of([Branch(ids, np.arange(100), 100)]), Pool(100))
    ours.logits(hidden).float().log_softmax(-1)[:, 7].sum().backward()
    for expected, found in zip(stock.parameters(), ours.module.parameters(), strict=True):
        assert (found.grad.cpu() - expected.grad).norm() < 0.06 * expected.grad.norm()


def test_bf16_attention_keeps_its_precision_where_all_scores_are_large():
    torch.manual_seed(0)
    queries, keys = (torch.randn(1, 2, 32, 64) * spread + 20 for spread in (2, 0.3))
    inputs = [
        part.bfloat16() for part in (queries, keys, torch.randn(1, 2, 32, 64), torch.zeros(1, 1, 32, 32))
    ]
    found, expected = (
        Products.forward(*inputs, 0.125)[0],
        Fused.forward(*(x.float() for x in inputs), 0.125)[0],
    )
    assert (found - expected).norm() < 0.02 * expected.norm()


@pytest.mark.parametrize(("times", "copies"), [(20, True), (3, False)])
def test_the_weights_are_copied_for_sampling_only_if_the_copy_fits(monkeypatch, times, copies):
    stock = tiny_stock().requires_grad_(False)
    weights = sum(weight.nbytes for weight in stock.parameters())
    monkeypatch.setattr("huerto.model.hardware.memory_bytes", lambda device: times * weights)
    Model(stock, tokenizer()).prepare_to_sample()
    assert hasattr(stock.lm_head, "packed") == copies
