"""The fast path: a stock decoder runs many branches at once, and each distinct token once."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from huerto.model.attention import Kernel, TreeAttention
from huerto.model.attention_cpu import CpuKernel
from huerto.model.hardware import upload
from huerto.model.layout import Layout, round_up
from huerto.model.pool import Pool

if TYPE_CHECKING:
    from huerto.model.graphs import Graphs


class TreeRunner:
    def __init__(self, decoder: Any, device: torch.device, dtype: torch.dtype) -> None:
        self.windows: set[int] = set()  # that the layers have asked for
        self._decoder = decoder
        self._device = device
        self._dtype = dtype

    def hidden(self, layout: Layout, pool: Pool, ids: Tensor | None = None) -> Tensor:
        count, device = len(layout.ids), self._device
        replayed = device.type == "cuda" and torch.is_inference_mode_enabled()
        if replayed and (states := self._graphs.run(layout, pool, ids)) is not None:
            return states
        padding = (0, padded_rows(count, device, self._dtype) - count)
        tokens, positions = (upload(np.pad(row, padding), device) for row in (layout.ids, layout.positions))
        if ids is not None:
            tokens[:count] = ids
        tree = TreeAttention(_kernel(layout, positions), pool, upload(layout.slots, device), self.windows)
        return _decode(self._decoder, tokens, positions, tree)[:count]

    @cached_property
    def _graphs(self) -> "Graphs":
        from huerto.model.graphs import Graphs

        return Graphs(partial(_decode, self._decoder), self._device)


def padded_rows(count: int, device: torch.device, dtype: torch.dtype) -> int:
    """oneDNN, which does a CPU's bf16 products, builds a kernel for each shape that it meets."""
    if device.type == "cpu" and dtype == torch.bfloat16:
        return round_up(count, 8 if count < 128 else 32)
    return count


def _decode(decoder: Any, ids: Tensor, positions: Tensor, tree: TreeAttention) -> Tensor:
    output = decoder(input_ids=ids[None], position_ids=positions[None], use_cache=False, tree=tree)
    states: Tensor = output.last_hidden_state.squeeze(0)
    return states


def _kernel(layout: Layout, positions: Tensor) -> Kernel:
    if positions.is_cpu:
        return CpuKernel(layout)
    from huerto.model.attention_cuda import CudaKernel  # Triton comes only with torch's CUDA builds

    return CudaKernel.of(layout, positions)
