"""Attention over a prefix tree, which stock transformers models call through `AttentionInterface`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from huerto.errors import InputError
from huerto.model.layout import Indices, Layout

NAME = "huerto_tree"

# On a CPU, two plain products are two to three times as fast as the fused kernel, which does not use bf16
# units. But they keep every score for the backward pass, so a longer prefix goes to the fused kernel.
_MAX_PLAIN_KEYS = 1024


class KVPool:
    """Keys and values by slot. One allocation, whose pages cost nothing until they are written."""

    def __init__(self, layers: int, capacity: int) -> None:
        self._shape = (layers, capacity)
        self._entries: Tensor | None = None

    def write(self, layer: int, slots: Tensor, entries: Tensor) -> Tensor:
        """Store the entries, and return all of the layer's."""
        if self._entries is None:
            self._entries = entries.new_empty((*self._shape, *entries.shape[1:]))
        return self._entries[layer].index_copy_(0, slots, entries)


class _Gathers:
    """Indices of D-wide rows. They bring each batch into the order that its products need, and back."""

    def __init__(self, layout: Layout, tokens: int, heads: int, kv_heads: int, device: torch.device) -> None:
        def joined(arrays: list[Indices]) -> Tensor:
            return torch.from_numpy(np.concatenate([array.ravel() for array in arrays])).to(device)

        head, kv_head = np.arange(heads)[:, None], np.arange(kv_heads)[:, None]
        queries = [b.queries[:, None] * heads + head for b in layout.batches]  # each [B, heads, Q]
        entries = [
            (b.keys[:, None] * 2 + part) * kv_heads + kv_head for b in layout.batches for part in (0, 1)
        ]  # keys then values, each [B, kv_heads, K]
        self.queries, self.query_sizes = joined(queries), [array.size for array in queries]
        self.entries, self.entry_sizes = joined(entries), [array.size for array in entries]
        starts = np.cumsum([0, *self.query_sizes])
        places = [
            (start + np.arange(array.size).reshape(array.shape)).transpose(0, 2, 1).reshape(-1, heads)
            for start, array in zip(starts, queries, strict=False)
        ]
        self.outputs = joined([np.concatenate(places)[np.pad(layout.order, (0, tokens - len(layout.order)))]])
        self.slots = joined([layout.slots])


class TreeAttention:
    """The attention of one forward pass. Without a pool, a token's slot is its row."""

    def __init__(self, layout: Layout, pool: KVPool | None) -> None:
        self._layout = layout
        self._pool = pool
        self._gathers: dict[tuple[int, int], _Gathers] = {}
        self._biases: dict[int | None, list[Tensor]] = {}

    def __call__(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
    ) -> Tensor:
        """Takes [N, heads, D] queries and [N, kv_heads, D] keys and values; gives [N, heads, D]."""
        tokens, heads, dim = query.shape
        kv_heads = key.shape[1]
        if (gathers := self._gathers.get((heads, kv_heads))) is None:
            gathers = self._gathers[heads, kv_heads] = _Gathers(
                self._layout, tokens, heads, kv_heads, query.device
            )
        entries = torch.stack((key, value), dim=1)  # [N, 2, kv_heads, D]
        if self._pool is not None:
            entries = self._pool.write(layer, gathers.slots, entries[: len(gathers.slots)])
        # One gather for all batches, so that the backward pass scatters once.
        queries = (query * scale).reshape(-1, dim).index_select(0, gathers.queries).split(gathers.query_sizes)
        parts = entries.view(-1, dim).index_select(0, gathers.entries).split(gathers.entry_sizes)
        batches = zip(queries, parts[::2], parts[1::2], self._bias(window, query), strict=True)
        outputs = [_attend_batch(*batch, kv_heads) for batch in batches]
        return torch.cat(outputs).index_select(0, gathers.outputs).view(tokens, heads, dim)

    def _bias(self, window: int | None, like: Tensor) -> list[Tensor]:
        """For each batch, [B, 1, Q, K]: 0 where a query sees a key and -inf elsewhere."""
        if window not in self._biases:
            hidden = ((b.distance < 0) | (b.distance >= (window or np.inf)) for b in self._layout.batches)
            masks = (torch.from_numpy(mask).to(like.device)[:, None] for mask in hidden)
            self._biases[window] = [like.new_zeros(m.shape).masked_fill_(m, -torch.inf) for m in masks]
        return self._biases[window]


def _attend_batch(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, kv_heads: int) -> Tensor:
    blocks, _, width, depth = bias.shape
    dim = query.shape[-1]
    if query.is_cpu and (depth <= _MAX_PLAIN_KEYS or not query.requires_grad):
        # The heads that share a key are rows of one product.
        query, key, value = (tensor.view(blocks * kv_heads, -1, dim) for tensor in (query, key, value))
        scores = torch.bmm(query, key.mT)
        # The bias is a constant, which autograd need not follow.
        scores.detach().view(blocks, -1, width, depth).add_(bias)
        return torch.bmm(scores.softmax(-1), value).view(-1, dim)
    key, value = (tensor.view(blocks, kv_heads, depth, dim) for tensor in (key, value))
    query = query.view(blocks, -1, width, dim)
    return scaled_dot_product_attention(query, key, value, bias, scale=1, enable_gqa=True).reshape(-1, dim)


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
        raise InputError(
            f"{module.config.model_type} attention uses {unsupported[0]}, which huerto cannot compute. "
            "Use a model with plain or sliding-window attention."
        )
    query, key, value = (tensor[0].transpose(0, 1) for tensor in (query, key, value))
    output = tree(module.layer_idx, query, key, value, options["scaling"], options.get("sliding_window"))
    return output[None], None


AttentionInterface.register(NAME, _attend)
