"""Replays small passes as CUDA graphs. Run from Python, such a pass is nine tenths launching."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from huerto.model.attention import TreeAttention
from huerto.model.attention_cuda import CudaKernel
from huerto.model.hardware import upload
from huerto.model.layout import Layout
from huerto.model.pool import Pool

_SIZES = (8, 16, 32, 64, 128, 256)


@dataclass(frozen=True)
class _Graph:
    graph: torch.cuda.CUDAGraph
    rows: Tensor  # [4, size] ids, positions, slots and offsets
    output: Tensor


class Graphs:
    """A graph for each padded size. They hold addresses, so they are captured anew when the pool moves."""

    def __init__(self, decode: Callable[[Tensor, Tensor, TreeAttention], Tensor], device: torch.device):
        self._decode = decode
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self._table = torch.empty(0, dtype=torch.int64, device=device)
        self._graphs: dict[int, _Graph] = {}
        self._newest: torch.cuda.CUDAGraph | None = None  # keeps alive the memory that all of them share
        self._stamp: object = None
        self._capturable = True

    def run(self, layout: Layout, pool: Pool, ids: Tensor | None) -> Tensor | None:
        """The final states, or None if this pass is not one for a graph."""
        count = len(layout.ids)
        if count > _SIZES[-1] or not self._capturable:
            return None
        size = next(size for size in _SIZES if size >= count)
        offsets, table = layout.paths()
        if pool.stamp is not self._stamp or len(table) > len(self._table):
            self._graphs, self._stamp = {}, pool.stamp
            self._table = self._table.new_empty(max(4 * len(table), len(self._table), 2**20))
        self._table[: len(table)] = upload(table, self._device)
        # Padding repeats the last row, which writes the same key to the same slot.
        columns = np.minimum(np.arange(size), count - 1)
        rows = upload(
            np.stack([layout.ids, layout.positions, layout.slots, offsets])[:, columns], self._device
        )
        if ids is not None:
            rows[0, :count], rows[0, count:] = ids, ids[-1]
        if (found := self._graphs.get(size) or self._capture(rows.contiguous(), pool)) is None:
            return None
        self._graphs[size] = found
        found.rows.copy_(rows)
        found.graph.replay()
        return found.output[:count].clone()

    def _capture(self, rows: Tensor, pool: Pool) -> _Graph | None:
        ids, positions, slots, offsets = rows
        tree = TreeAttention(CudaKernel(positions, offsets, self._table), pool, slots)
        graph, main = torch.cuda.CUDAGraph(), torch.cuda.current_stream(self._device)
        # A first run compiles the kernels and makes the pool's tensors.
        with warnings.catch_warnings(action="ignore"):  # that this mode is a prototype
            torch.cuda.set_sync_debug_mode("error")
        try:
            self._decode(ids, positions, tree)
        except RuntimeError as error:
            if "synchroniz" not in str(error):
                raise
            self._capturable = False  # some layer reads a value on the host
            return None
        finally:
            torch.cuda.set_sync_debug_mode("default")
        self._stream.wait_stream(main)
        # `torch.cuda.graph` would also empty the allocator's cache, which takes longer than the capture.
        with torch.cuda.stream(self._stream):
            # A server loads the next version in another thread meanwhile.
            graph.capture_begin(self._newest.pool() if self._newest else None, "thread_local")
            try:
                output = self._decode(ids, positions, tree)
            finally:
                graph.capture_end()
        self._newest = graph
        return _Graph(graph, rows, output)
