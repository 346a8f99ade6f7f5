"""Lays the new tokens of a prefix tree out as attention blocks, whose cost follows the real prefixes.

A block is a few neighbouring queries and the union of their ancestors. Blocks of one padded shape form a
batch, so a layer makes a few attention calls however many branches the tree has.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]

_MAX_QUERIES = 64
_KEY_STEP = 32
# What fetching a key costs, counted in queries that attend to it. It decides when two branches share a block.
_FETCH_COST = 12


@dataclass(frozen=True)
class Branch:
    """A path from the root whose last tokens are new. `slots` says where each token's key lies."""

    slots: Indices
    new_ids: Sequence[int]


@dataclass(frozen=True)
class Batch:
    """Blocks of one shape: B blocks of Q queries and K keys."""

    queries: Indices  # [B, Q] rows of the packed tokens
    keys: Indices  # [B, K] slots
    distance: NDArray[np.int32]  # [B, Q, K] how far back a key lies; negative where the query cannot see it


@dataclass(frozen=True)
class Layout:
    """N new tokens, packed branch after branch."""

    ids: Indices  # [N]
    positions: Indices  # [N]
    slots: Indices  # [N]
    batches: tuple[Batch, ...]
    order: Indices  # [N] where each token's result lies among the batches' padded queries


@dataclass(frozen=True)
class _Piece:
    path: Indices
    first_row: int
    count: int


def lay_out(branches: Sequence[Branch]) -> Layout:
    """Branches that share a prefix should be neighbours."""
    shapes: dict[tuple[int, int], list[tuple[list[_Piece], Indices]]] = defaultdict(list)
    for pieces, keys in _blocks(branches):
        count = sum(piece.count for piece in pieces)
        shapes[round_up(count, 4 if count <= 16 else 16), round_up(len(keys), _KEY_STEP)].append(
            (pieces, keys)
        )
    positions = [np.arange(len(b.slots) - len(b.new_ids), len(b.slots)) for b in branches]
    order = np.empty(sum(map(len, positions)), np.int64)
    batches, offset = [], 0
    for (width, depth), blocks in shapes.items():
        batch = Batch(
            np.zeros((len(blocks), width), np.int64),
            np.empty((len(blocks), depth), np.int64),
            np.full((len(blocks), width, depth), -1, np.int32),
        )
        for index, (pieces, keys) in enumerate(blocks):
            batch.keys[index] = np.resize(keys, depth)
            at = 0
            for piece in pieces:
                rows, here = np.arange(piece.count), slice(at, at + piece.count)
                length = len(piece.path)
                batch.queries[index, here] = piece.first_row + rows
                distance = (length - piece.count + rows)[:, None] - np.arange(length)
                batch.distance[index][here, np.searchsorted(keys, piece.path)] = distance
                order[piece.first_row + rows] = offset + at + rows
                at += piece.count
            batch.distance[index, at:, 0] = 0  # a padding query that saw nothing would give NaN
            offset += width
        batches.append(batch)
    return Layout(
        np.array([token for branch in branches for token in branch.new_ids], np.int64),
        np.concatenate(positions),
        np.concatenate([branch.slots[at] for branch, at in zip(branches, positions, strict=True)]),
        tuple(batches),
        order,
    )


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step


def _blocks(branches: Sequence[Branch]) -> Iterator[tuple[list[_Piece], Indices]]:
    pieces: list[_Piece] = []
    keys, count = np.empty(0, np.int64), 0
    for piece in _pieces(branches):
        union = np.union1d(keys, piece.path)
        together = (count + piece.count + _FETCH_COST) * len(union)
        apart = (count + _FETCH_COST) * len(keys) + (piece.count + _FETCH_COST) * len(piece.path)
        if pieces and (count + piece.count > _MAX_QUERIES or together > apart):
            yield pieces, keys
            pieces, union, count = [], np.sort(piece.path), 0
        pieces.append(piece)
        keys, count = union, count + piece.count
    yield pieces, keys


def _pieces(branches: Sequence[Branch]) -> Iterator[_Piece]:
    row = 0
    for branch in branches:
        length = len(branch.slots)
        for start in range(length - len(branch.new_ids), length, _MAX_QUERIES):
            stop = min(start + _MAX_QUERIES, length)
            yield _Piece(branch.slots[:stop], row, stop - start)
            row += stop - start
