"""Attention over a prefix tree, which stock transformers models call through `AttentionInterface`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from huerto.errors import InputError
from huerto.model.layout import Layout

NAME = "huerto_tree"


class KVPool:
    """Keys and values by slot. A layer's memory is reserved when it first writes."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._layers: dict[int, Tensor] = {}

    def write(self, layer: int, slots: Tensor, entries: Tensor) -> Tensor:
        """Store the entries, and return all of the layer's."""
        if layer not in self._layers:
            self._layers[layer] = entries.new_empty((self.capacity, *entries.shape[1:]))
        return self._layers[layer].index_copy_(0, slots, entries)


class TreeAttention:
    """One forward pass's layout on the device. Without a pool, a token's slot is its row."""

    def __init__(self, layout: Layout, pool: KVPool | None, device: torch.device) -> None:
        def joined(arrays: list[Any]) -> Tensor:
            return torch.from_numpy(np.concatenate([array.ravel() for array in arrays])).to(device)

        self._batches = layout.batches
        self._pool = pool
        self._slots = joined([layout.slots])
        self._order = joined([layout.order])
        self._queries = joined([batch.queries for batch in layout.batches])
        self._keys = joined([batch.keys for batch in layout.batches])
        self._biases: dict[int | None, list[Tensor]] = {}

    def __call__(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        """Takes [N, heads, D] queries and [N, kv_heads, D] keys and values; gives [N, heads, D]."""
        _, heads, dim = query.shape
        kv_heads = key.shape[1]
        entries = torch.stack((key, value), dim=1)  # [N, 2, kv_heads, D]
        if self._pool is not None:
            entries = self._pool.write(layer, self._slots, entries[: len(self._slots)])
        # One gather for all batches, so that the backward pass scatters once.
        queries = query.index_select(0, self._queries).split([b.queries.size for b in self._batches])
        gathered = entries.index_select(0, self._keys).split([b.keys.size for b in self._batches])
        outputs = []
        for q, kv, bias in zip(queries, gathered, self._bias(window, query), strict=True):
            blocks = len(bias)
            k, v = kv.view(blocks, -1, 2, kv_heads, dim).permute(2, 0, 3, 1, 4).unbind()
            q = q.view(blocks, -1, heads, dim).transpose(1, 2)
            output = scaled_dot_product_attention(q, k, v, bias, scale=scale, enable_gqa=True)
            outputs.append(output.transpose(1, 2).reshape(-1, heads, dim))
        if len(self._order) < len(query):
            self._order = torch.nn.functional.pad(self._order, (0, len(query) - len(self._order)))
        return torch.cat(outputs).index_select(0, self._order)

    def _bias(self, window: int | None, like: Tensor) -> list[Tensor]:
        """For each batch, [B, 1, Q, K]: 0 where a query sees a key and -inf elsewhere."""
        if window not in self._biases:
            hidden = ((b.distance < 0) | (b.distance >= (window or np.inf)) for b in self._batches)
            masks = (torch.from_numpy(mask).to(like.device)[:, None] for mask in hidden)
            self._biases[window] = [like.new_zeros(m.shape).masked_fill_(m, -torch.inf) for m in masks]
        return self._biases[window]


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: None, *, tree: TreeAttention, **options: Any
) -> tuple[Tensor, None]:
    if unsupported := [name for name in ("softcap", "s_aux") if options.get(name) is not None]:
        raise InputError(
            f"{module.config.model_type} attention uses {unsupported[0]}, which huerto cannot compute. "
            "Use a model with plain or sliding-window attention."
        )
    query, key, value = (tensor[0].transpose(0, 1) for tensor in (query, key, value))
    return tree(module.layer_idx, query, key, value, options["scaling"], options.get("sliding_window"))[None], None


AttentionInterface.register(NAME, _attend)
