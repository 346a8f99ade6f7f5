"""Cuts a pass into attention blocks for a CPU, whose cost follows the real prefixes.

A block is a few neighbouring queries and the union of their ancestors. Blocks of one padded shape form a
batch, so a layer makes a few attention calls however many branches the tree has.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from huerto.model.layout import Branch, Indices, round_up

_MAX_QUERIES = 64
# Far from the root, a block's own triangle wastes little, and more queries share the cost of fetching keys.
_DEEP, _MAX_DEEP_QUERIES = 1024, 256
_KEY_STEP = 32
_MAX_BATCH_KEYS = 8192  # so that the fetched keys are still in the processor's cache when they are used
# What fetching a key costs, counted in queries that attend to it. It decides when two branches share a block.
_FETCH_COST = 12


@dataclass(frozen=True)
class Batch:
    """Blocks of one shape: B blocks of Q queries and K keys."""

    queries: Indices  # [B, Q] rows of the packed tokens; -1 pads
    keys: Indices  # [B, K] slots
    visible: NDArray[np.bool_]  # [B, Q, K]


@dataclass(frozen=True)
class _Piece:
    path: Indices  # the slots that any of its queries sees, ending with their own
    first_row: int
    count: int


def batches_of(branches: Sequence[Branch], window: int) -> Iterator[Batch]:
    """A query sees the last `window` tokens of its path."""
    shapes: dict[tuple[int, int], list[tuple[list[_Piece], Indices]]] = defaultdict(list)
    for pieces, keys in _blocks(_pieces(branches, window)):
        count = sum(piece.count for piece in pieces)
        shape = round_up(count, 4 if count <= 16 else 16), round_up(len(keys), _KEY_STEP)
        shapes[shape].append((pieces, keys))
    for (width, depth), blocks in shapes.items():
        at_once = max(_MAX_BATCH_KEYS // depth, 1)
        for start in range(0, len(blocks), at_once):
            yield _batch(blocks[start : start + at_once], width, depth, window)


def _batch(blocks: Sequence[tuple[list[_Piece], Indices]], width: int, depth: int, window: int) -> Batch:
    size = len(blocks)
    batch = Batch(
        np.full((size, width), -1), np.empty((size, depth), np.int64), np.zeros((size, width, depth), bool)
    )
    for index, (pieces, keys) in enumerate(blocks):
        batch.keys[index, : len(keys)], batch.keys[index, len(keys) :] = keys, keys[0]
        at = 0
        for piece in pieces:
            rows, here = np.arange(piece.count), slice(at, at + piece.count)
            batch.queries[index, here] = piece.first_row + rows
            places = np.full(depth, depth)  # of each key on this path; the others lie past its end
            places[np.searchsorted(keys, piece.path)] = np.arange(len(piece.path))
            own = (len(piece.path) - piece.count + rows)[:, None]
            batch.visible[index, here] = (places <= own) & (places > own - window)
            at += piece.count
        batch.visible[index, at:, 0] = True  # a padding query that saw nothing would give NaN
    return batch


def _blocks(all_pieces: Iterator[_Piece]) -> Iterator[tuple[list[_Piece], Indices]]:
    pieces: list[_Piece] = []
    keys, count = np.empty(0, np.int64), 0
    for piece in all_pieces:
        own = np.sort(piece.path)
        union = np.concatenate([keys, own[~np.isin(own, keys, kind="table")]])
        together = (count + piece.count + _FETCH_COST) * len(union)
        apart = (count + _FETCH_COST) * len(keys) + (piece.count + _FETCH_COST) * len(own)
        if pieces and (count + piece.count > _MAX_QUERIES or together > apart):
            yield pieces, keys
            pieces, union, count = [], own, 0
        pieces.append(piece)
        keys, count = np.sort(union), count + piece.count
    yield pieces, keys


def _pieces(branches: Sequence[Branch], window: int) -> Iterator[_Piece]:
    row = 0
    for branch in branches:
        start, length = branch.start, len(branch.slots)
        while start < length:
            stop = min(start + (_MAX_QUERIES if start < _DEEP else _MAX_DEEP_QUERIES), length)
            yield _Piece(branch.slots[max(start + 1 - window, 0) : stop], row, stop - start)
            row, start = row + stop - start, stop
