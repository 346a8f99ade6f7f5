"""Attention over a prefix tree on a CPU: gathers it into padded blocks, and scatters their results."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from huerto.model.attention_dense import Fused, Products
from huerto.model.blocks import batches_of
from huerto.model.layout import Layout

_NARROW = 16  # in a block with no more queries, the heads that share a key become rows of one product


class _Plan:
    """Indices of D-wide rows. They bring each batch into the order that the kernel needs, and back."""

    def __init__(
        self, layout: Layout, tokens: int, heads: int, kv_heads: int, window: int, dtype: torch.dtype
    ) -> None:
        self.dense = Fused() if dtype == torch.float32 else Products()
        self.keys, self.biases, self._entries, self._shapes, queries = [], [], [], [], []
        within = np.arange(2 * kv_heads).reshape(2, 1, -1, 1)
        for batch in batches_of(layout.branches, window):
            blocks, width = batch.queries.shape
            fold = heads // kv_heads if width <= _NARROW or dtype != torch.float32 else 1
            hidden = torch.from_numpy(np.tile(~batch.visible[:, None], (1, 1, fold, 1)))
            self.biases.append(torch.zeros(hidden.shape, dtype=dtype).masked_fill_(hidden, -torch.inf))
            self.keys.append(torch.from_numpy(batch.keys))
            self._entries.append(torch.from_numpy((batch.keys[:, None] * within.size + within).ravel()))
            self._shapes.append((blocks, heads // fold, fold * width))
            queries.append((batch.queries[:, None] * heads + np.arange(heads)[:, None]).ravel())
        rows = np.concatenate(queries)
        real = np.flatnonzero(rows >= 0)
        places = np.zeros(tokens * heads, np.int64)
        places[rows[real]] = real
        self._sizes = list(map(len, queries))
        self._rows, self._places = torch.from_numpy(rows.clip(0)), torch.from_numpy(places)
        self._padding = torch.from_numpy(np.flatnonzero(rows < 0))

    def spread(self, tensor: Tensor, *, pad_with_zeros: bool = False) -> list[Tensor]:
        """[N, heads, D] as a [B, H, Q, D] tensor for each batch."""
        rows = tensor.flatten(0, 1).index_select(0, self._rows)
        parts = (rows.index_fill_(0, self._padding, 0) if pad_with_zeros else rows).split(self._sizes)
        return [part.view(*shape, -1) for part, shape in zip(parts, self._shapes, strict=True)]

    def gather(self, parts: list[Tensor], like: Tensor) -> Tensor:
        rows = torch.cat([part.flatten(0, 2) for part in parts])
        return rows.index_select(0, self._places).view(like.shape)

    def entries(self, entries: Tensor) -> Iterator[tuple[Tensor, ...]]:
        """Each batch's keys and values, [B, kv_heads, K, D]."""
        rows = entries.flatten(0, 2)
        for slots, places in zip(self.keys, self._entries, strict=True):
            yield rows.index_select(0, places).view(2, len(slots), -1, slots.shape[1], rows.shape[1]).unbind()


class CpuKernel:
    def __init__(self, layout: Layout) -> None:
        self._plans = cache(partial(_Plan, layout))

    def forward(self, query: Tensor, entries: Tensor, scale: float, window: int) -> tuple[Tensor, Tensor]:
        plan = self._plans(*query.shape[:2], entries.shape[2], window, query.dtype)
        batches = zip(plan.spread(query), plan.entries(entries), plan.biases, strict=True)
        results = [
            plan.dense.forward(queries, keys, values, bias, scale)
            for queries, (keys, values), bias in batches
        ]
        totals = torch.cat([total.flatten() for _, total in results])
        return plan.gather([output for output, _ in results], query), totals

    def backward(
        self,
        gradient: Tensor,
        saved: tuple[Tensor, Tensor, Tensor],
        entries: Tensor,
        gradients: Tensor,
        scale: float,
        window: int,
    ) -> Tensor:
        query, output, totals = saved
        plan = self._plans(*query.shape[:2], entries.shape[2], window, query.dtype)
        to_queries = []
        parts = plan.spread(gradient, pad_with_zeros=True), plan.spread(query), plan.spread(output)
        batches = zip(*parts, plan.entries(entries), plan.biases, plan.keys, strict=True)
        for to_output, queries, outputs, pair, bias, slots in batches:
            own, totals = totals.tensor_split([queries.shape[:3].numel()])
            found = [outputs, own.view(queries.shape[:3])]
            to_query, *to_pair = plan.dense.backward(to_output, [queries, *pair, bias], found, scale)
            to_queries.append(to_query)
            to_entries = torch.stack([part.transpose(1, 2) for part in to_pair], dim=2).float()
            gradients.flatten(1).index_add_(0, slots.view(-1), to_entries.reshape(slots.numel(), -1))
        return plan.gather(to_queries, query)
