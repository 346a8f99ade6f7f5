"""Attention over a prefix tree, which stock transformers models call through `AttentionInterface`.

Keys and values live in a pool, and so do their gradients. A pass can therefore attend to tokens of an earlier
one, and leave them a gradient that is picked up when they are run again, with their own backward pass.
"""

from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import AttentionInterface

from huerto.model.pool import Pool

NAME = "huerto_tree"
NO_WINDOW = 2**30


class Kernel(Protocol):
    """Knows one pass's paths. Queries are [N, heads, D], and entries [slots, 2, kv_heads, D]."""

    def forward(self, query: Tensor, entries: Tensor, scale: float, window: int) -> tuple[Tensor, Tensor]:
        """The output, and the logarithms of its softmax's totals in a form of the kernel's own."""

    def backward(
        self,
        gradient: Tensor,
        saved: tuple[Tensor, Tensor, Tensor],
        entries: Tensor,
        gradients: Tensor,
        scale: float,
        window: int,
    ) -> Tensor:
        """Given the query, output and totals: adds to the entries' `gradients`, and returns the query's."""


@dataclass(frozen=True)
class TreeAttention:
    """The attention of one forward pass. Rows past its `slots` are padding."""

    kernel: Kernel
    pool: Pool
    slots: Tensor
    windows: set[int] = field(default_factory=set)  # that the layers asked for


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, query: Tensor, pairs: Tensor, tree: TreeAttention, layer: int, scale: float, window: int
    ) -> Tensor:
        entries = tree.pool.tensor(layer, pairs).index_copy_(0, tree.slots, pairs)
        output, totals = tree.kernel.forward(query, entries, scale, window)
        ctx.save_for_backward(query, output, totals)
        ctx.rest = tree, layer, entries, scale, window
        return output

    @staticmethod
    def backward(ctx: Any, *to_outputs: Tensor) -> tuple[Tensor | None, ...]:
        tree, layer, entries, scale, window = ctx.rest
        gradients = tree.pool.gradient(layer)
        to_query = tree.kernel.backward(to_outputs[0], ctx.saved_tensors, entries, gradients, scale, window)
        to_pairs = gradients.index_select(0, tree.slots).to(entries.dtype)
        gradients.index_fill_(0, tree.slots, 0)  # for the slots' next tokens
        return to_query, to_pairs, None, None, None, None


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    tree: TreeAttention,
    **options: Any,
) -> tuple[Tensor, None]:
    if unsupported := [name for name in ("softcap", "s_aux") if options.get(name) is not None]:
        raise NotImplementedError(f"its attention uses {unsupported[0]}")
    query, key, value = (tensor.squeeze(0).transpose(0, 1) for tensor in (query, key, value))
    pairs = torch.stack((key, value), dim=1)  # [N, 2, kv_heads, D]
    if len(tree.slots) < len(pairs):
        pairs = pairs[: len(tree.slots)]
    tree.windows.add(window := options.get("sliding_window") or NO_WINDOW)
    return _Attend.apply(query, pairs, tree, module.layer_idx, options["scaling"], window)[None], None


AttentionInterface.register(NAME, _attend)
