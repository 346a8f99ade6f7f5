import numpy as np
import pytest
import torch
from parts import tiny_stock, tokenizer

from huerto.errors import InputError
from huerto.model.layout import Branch, lay_out
from huerto.model.loading import load_model
from huerto.model.network import Model


def test_attention_grows_with_the_prefixes_not_with_the_square_of_the_tree():
    def cells(count):
        branches = [Branch(np.arange(200) + 200 * n, [5] * 200) for n in range(count)]
        return sum(batch.distance.size for batch in lay_out(branches).batches)

    assert cells(40) <= 10.1 * cells(4)


def test_a_model_whose_logits_we_would_change_is_refused():
    with pytest.raises(InputError, match="other logits"):
        Model(tiny_stock("granite", logits_scaling=4.0), tokenizer())


def test_linear_attention_is_refused():
    with pytest.raises(InputError, match="linear_attention"):
        stock = tiny_stock()
        stock.config.layer_types = ["linear_attention", "full_attention"]
        Model(stock, tokenizer())


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot load the model .*nothing"):
        load_model(str(tmp_path / "nothing"))


def test_bf16_gradients_follow_stock_ones():
    ids = list(range(100, 200))
    stock, ours = tiny_stock(), Model(tiny_stock().bfloat16(), tokenizer())
    stock(torch.tensor([ids])).logits[0].log_softmax(-1)[:, 7].sum().backward()
    ours.logits(ours.hidden(lay_out([Branch(np.arange(100), ids)]))).float().log_softmax(-1)[
        :, 7
    ].sum().backward()
    for expected, found in zip(stock.parameters(), ours.module.parameters(), strict=True):
        assert (found.grad - expected.grad).norm() < 0.06 * expected.grad.norm()
