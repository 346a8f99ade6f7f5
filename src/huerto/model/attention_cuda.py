"""Attention over a prefix tree on a GPU: fused kernels that read keys straight from their slots.

A program takes a block of one branch's tokens, with all the heads that share a key head as its rows, and
walks that branch's path. So the cost follows the real prefixes, and nothing is gathered.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from huerto.model.hardware import upload
from huerto.model.layout import Layout

_LOG2_E = tl.constexpr(1.4426950408889634)
# A few single tokens would leave most of the card idle, so each one's path is cut among several programs.
_WANTED_PROGRAMS, _MOST_PARTS = 256, 16
_ROOMY_BYTES = 160_000  # of shared memory: data-centre cards have more, and desktop cards less
_HOPPER_BYTES = 220_000  # enough to fetch four tiles of keys ahead


@dataclass(frozen=True)
class CudaKernel:
    positions: Tensor  # [N]
    offsets: Tensor  # [N] where each token's path begins in the table
    table: Tensor  # the slots of all paths
    # Given the most tokens in a block, the first row of each and then N. Without it each row is a block.
    starts: Callable[[int], Tensor] | None = None

    @classmethod
    def of(cls, layout: Layout, positions: Tensor) -> "CudaKernel":
        ends = np.cumsum([branch.new for branch in layout.branches]).tolist()

        @cache
        def starts(size: int) -> Tensor:
            firsts = (np.arange(first, end, size) for first, end in zip([0, *ends], ends, strict=False))
            return upload(np.concatenate([*firsts, ends[-1:]]), positions.device)

        offsets, table = (upload(array, positions.device) for array in layout.paths())
        return cls(positions, offsets, table, starts)

    def forward(self, query: Tensor, entries: Tensor, scale: float, window: int) -> tuple[Tensor, Tensor]:
        query = query.contiguous()
        tokens, heads, dim = query.shape
        share = 1 if self.starts else _WANTED_PROGRAMS // (tokens * entries.shape[2])
        parts = triton.next_power_of_2(min(max(share, 1), _MOST_PARTS))
        outputs = query.new_empty(parts, tokens, heads, dim)
        totals = query.new_empty(parts, tokens, heads, dtype=torch.float32)
        self._launch(_forward, (query, entries, outputs, totals), scale, window, parts)
        if parts > 1:
            _merge[(tokens * heads,)](outputs, totals, parts, dim, triton.next_power_of_2(dim), num_warps=1)
        return outputs[0], totals[0]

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
        to_query = torch.empty_like(output)
        tensors = (query.contiguous(), entries, output, totals, gradient.contiguous(), to_query, gradients)
        self._launch(_backward, tensors, scale, window)
        return to_query

    def _launch(
        self, kernel: Any, tensors: tuple[Tensor, ...], scale: float, window: int, parts: int = 1
    ) -> None:
        query, entries = tensors[:2]
        tokens, heads, dim = query.shape
        kv_heads = entries.shape[2]
        group, width = heads // kv_heads, max(triton.next_power_of_2(dim), 16)
        shared_bytes = _shared_bytes(query.device)
        rows, keys = _tile(width * query.dtype.itemsize, shared_bytes)
        stages = 5 if kernel is _forward and self.starts and shared_bytes > _HOPPER_BYTES else 2
        rows = max(rows if self.starts else 16, triton.next_power_of_2(group))
        starts = self.starts(rows // group) if self.starts else None
        kernel[tokens if starts is None else len(starts) - 1, kv_heads, parts](
            *tensors, starts, self.positions, self.offsets, self.table, scale, window,
            kv_heads, group, dim, width, rows, keys,
            num_warps=8 if rows > 64 else 4, num_stages=stages,
        )  # fmt: skip


@cache
def _shared_bytes(device: torch.device) -> int:
    properties: Any = torch.cuda.get_device_properties(device)
    return int(properties.shared_memory_per_block_optin)


def _tile(head_bytes: int, shared_bytes: int) -> tuple[int, int]:
    """The rows and keys of a tile, such that the backward pass fits in a multiprocessor's memory."""
    rows = min((32768 if shared_bytes > _ROOMY_BYTES else 16384) // head_bytes, 128)
    return max(rows, 16), max(min(rows // 2, 64), 16)


@triton.jit
def _block(starts, positions, KV_HEADS: tl.constexpr, GROUP: tl.constexpr, ROWS: tl.constexpr):
    """Each row's place among the queries, its position, and whether it is real. Padding repeats a row."""
    first, count = tl.program_id(0), 1
    if starts is not None:
        first = tl.load(starts + tl.program_id(0)).to(tl.int32)
        count = tl.load(starts + tl.program_id(0) + 1).to(tl.int32) - first
    row = tl.arange(0, ROWS)
    token = tl.minimum(row // GROUP, count - 1)
    place = ((first + token).to(tl.int64) * KV_HEADS + tl.program_id(1)) * GROUP + row % GROUP
    begin = tl.load(positions + first).to(tl.int32)
    return first, begin, begin + count, place, begin + token, row // GROUP < count


@triton.jit
def _keys(path, index, stop, KV_HEADS: tl.constexpr, DIM: tl.constexpr, WIDTH: tl.constexpr):
    """Where these tokens' keys lie in the pool. Their values lie KV_HEADS * DIM further on."""
    slot = tl.load(path + tl.minimum(index, stop - 1))
    return (slot * 2 * KV_HEADS + tl.program_id(1))[:, None] * DIM + tl.arange(0, WIDTH)[None, :]


@triton.jit
def _scores(query, key, index, position, scale, window):
    """In bits, and -inf for the keys that a row does not see."""
    scores = tl.dot(query, tl.trans(key), input_precision="ieee") * (scale * _LOG2_E)
    distance = position[:, None] - index[None, :]
    return tl.where((distance >= 0) & (distance < window), scores, float("-inf"))


@triton.jit(do_not_specialize=["window"])
def _forward(
    queries, entries, outputs, totals, starts, positions, offsets, table, scale, window,
    KV_HEADS: tl.constexpr, GROUP: tl.constexpr, DIM: tl.constexpr,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    first, begin, stop, place, position, real = _block(starts, positions, KV_HEADS, GROUP, ROWS)
    path, column = table + tl.load(offsets + first), tl.arange(0, WIDTH)[None, :]
    at, inside = place[:, None] * DIM + column, column < DIM
    query = tl.load(queries + at, inside, 0.0)
    top, total = tl.full([ROWS], -1e30, tl.float32), tl.zeros([ROWS], tl.float32)
    output = tl.zeros([ROWS, WIDTH], tl.float32)
    part, parts = tl.program_id(2), tl.num_programs(2)
    for start in range(tl.maximum(begin + 1 - window, 0) + part * KEYS, stop, parts * KEYS):
        index = start + tl.arange(0, KEYS)
        found = entries + _keys(path, index, stop, KV_HEADS, DIM, WIDTH)
        key, value = tl.load(found, inside, 0.0), tl.load(found + KV_HEADS * DIM, inside, 0.0)
        scores = _scores(query, key, index, position, scale, window)
        higher = tl.maximum(top, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - higher[:, None]), tl.exp2(top - higher)
        top, total = higher, total * fade + tl.sum(weights, 1)
        output = tl.dot(weights.to(value.dtype), value, output * fade[:, None], input_precision="ieee")
    total = tl.maximum(total, 1.0)  # it is less only in a part with no keys
    before = part * tl.num_programs(0) * KV_HEADS * GROUP
    tl.store(outputs + before * DIM + at, (output / total[:, None]).to(query.dtype), real[:, None] & inside)
    tl.store(totals + before + place, top + tl.log2(total), real)


@triton.jit
def _merge(outputs, totals, PARTS: tl.constexpr, DIM: tl.constexpr, WIDTH: tl.constexpr):
    """Leaves in the first part what one program would have found."""
    own, column = tl.program_id(0), tl.arange(0, WIDTH)
    places = tl.arange(0, PARTS) * tl.num_programs(0) + own
    found = tl.load(outputs + places[:, None] * DIM + column[None, :], column[None, :] < DIM, 0.0)
    logs = tl.load(totals + places)
    weights = tl.exp2(logs - tl.max(logs))
    output = tl.sum(found.to(tl.float32) * weights[:, None], 0) / tl.sum(weights)
    tl.store(outputs + own * DIM + column, output.to(found.dtype), column < DIM)
    tl.store(totals + own, tl.max(logs) + tl.log2(tl.sum(weights)))


@triton.jit(do_not_specialize=["window"])
def _backward(
    queries, entries, outputs, totals, to_outputs, to_queries, to_entries,
    starts, positions, offsets, table, scale, window,
    KV_HEADS: tl.constexpr, GROUP: tl.constexpr, DIM: tl.constexpr,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    first, begin, stop, place, position, real = _block(starts, positions, KV_HEADS, GROUP, ROWS)
    path, column = table + tl.load(offsets + first), tl.arange(0, WIDTH)[None, :]
    at, inside = place[:, None] * DIM + column, column < DIM
    query, total = tl.load(queries + at, inside, 0.0), tl.load(totals + place)
    to_output = tl.load(to_outputs + at, real[:, None] & inside, 0.0)
    mean = tl.sum(to_output.to(tl.float32) * tl.load(outputs + at, inside, 0.0).to(tl.float32), 1)
    to_query = tl.zeros([ROWS, WIDTH], tl.float32)
    for start in range(tl.maximum(begin + 1 - window, 0), stop, KEYS):
        index = start + tl.arange(0, KEYS)
        found, used = _keys(path, index, stop, KV_HEADS, DIM, WIDTH), (index < stop)[:, None] & inside
        key = tl.load(entries + found, inside, 0.0)
        value = tl.load(entries + found + KV_HEADS * DIM, inside, 0.0)
        weights = tl.exp2(_scores(query, key, index, position, scale, window) - total[:, None])
        to_weights = tl.dot(to_output, tl.trans(value), input_precision="ieee")
        to_scores = (weights * (to_weights - mean[:, None]) * scale).to(key.dtype)
        to_value = tl.dot(tl.trans(weights.to(key.dtype)), to_output, input_precision="ieee")
        tl.atomic_add(to_entries + found + KV_HEADS * DIM, to_value, used, sem="relaxed")
        to_key = tl.dot(tl.trans(to_scores), query, input_precision="ieee")
        tl.atomic_add(to_entries + found, to_key, used, sem="relaxed")
        to_query = tl.dot(to_scores, key, to_query, input_precision="ieee")
    tl.store(to_queries + at, to_query.to(query.dtype), real[:, None] & inside)
