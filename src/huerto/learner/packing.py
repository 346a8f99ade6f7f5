"""Packs a batch into one tree, in which each distinct token stands once, and cuts that into micro-batches.

Tokens are numbered depth first, and a micro-batch is a range of them. They are run last first, so a token's
descendants have left it their gradients before its own backward pass. All that a micro-batch needs from
earlier ones is the path above its first token: activations are checkpointed along the sequence.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, count, pairwise

import numpy as np
from numpy.typing import NDArray

from huerto.model.layout import Branch, Indices
from huerto.types import Example


@dataclass(frozen=True)
class Stretch:
    """Tokens of an example that lie in a micro-batch."""

    example: Example
    start: int
    rows: Indices  # of `example.ids[start:]`, as far as they lie in it


@dataclass(frozen=True)
class MicroBatch:
    ancestors: tuple[Branch, ...]  # not yet in the pool; each is run first, with no gradient
    branches: tuple[Branch, ...]
    stretches: tuple[Stretch, ...]
    has_descendants: bool  # in the micro-batches that were run before


def pack(examples: Sequence[Example], max_tokens: int) -> Iterator[MicroBatch]:
    """Uses at most `max_tokens` more slots than the longest example has tokens."""
    ordered = sorted(examples, key=lambda example: example.ids)
    # An example's last token is only ever a target.
    shared = [0, *(_shared(a.ids[:-1], b.ids[:-1]) for a, b in pairwise(ordered))]
    firsts = [0, *accumulate(len(e.ids) - 1 - common for e, common in zip(ordered, shared, strict=False))]
    paths: list[Indices] = []
    for (first, last), common in zip(pairwise(firsts), shared, strict=False):
        own = np.arange(first, last)
        paths.append(np.concatenate([paths[-1][:common], own]) if common else own)
    slots = _Slots(firsts[-1])
    later: list[int] = []  # examples that begin in micro-batches already run, and reach into earlier ones
    unseen = len(ordered)
    for start, stop in reversed(list(pairwise(_cuts(firsts, shared, max_tokens)))):
        head = bisect_right(firsts, start) - 1
        members = [*range(head, unseen), *later]
        ends = {n: paths[n].searchsorted([start, stop]).tolist() for n in members}
        depth = ends[head][0]
        has_descendants, known = slots.has(np.arange(start, stop)).any(), slots.has(paths[head][:depth]).sum()
        slots.take(np.concatenate([paths[head][:depth], np.arange(start, stop)]))

        def branch(n: int, low: int, high: int) -> Branch:
            return Branch(ordered[n].ids[:high], slots.of[paths[n][:high]], high - low)

        own_parts = ((n, max(ends[n][0], shared[n]), ends[n][1]) for n in range(head, unseen))
        yield MicroBatch(
            tuple(branch(head, at, min(at + max_tokens, depth)) for at in range(known, depth, max_tokens)),
            tuple(branch(n, low, high) for n, low, high in own_parts if low < high),
            tuple(Stretch(ordered[n], a, paths[n][a:b] - start) for n, (a, b) in ends.items() if a < b),
            bool(has_descendants),
        )
        slots.release(np.arange(start, stop))
        unseen = head + (firsts[head] < start)
        later = [n for n in members if n >= unseen and ends[n][0]]


class _Slots:
    def __init__(self, tokens: int) -> None:
        self.of = np.full(tokens, -1)
        self._free: list[int] = []
        self._fresh = count()

    def has(self, tokens: Indices) -> NDArray[np.bool_]:
        held: NDArray[np.bool_] = self.of[tokens] >= 0
        return held

    def take(self, tokens: Indices) -> None:
        needy = tokens[~self.has(tokens)]
        self.of[needy] = [self._free.pop() if self._free else next(self._fresh) for _ in needy]

    def release(self, tokens: Indices) -> None:
        self._free += self.of[tokens].tolist()


def _shared(a: Sequence[int], b: Sequence[int]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _cuts(firsts: Sequence[int], shared: Sequence[int], max_tokens: int) -> list[int]:
    """Where the tree is shallowest, since the path above a cut is run once more."""
    cuts, total = [0], firsts[-1]
    while cuts[-1] + max_tokens < total:
        latest = min(cuts[-1] + max_tokens, total - max_tokens // 4)  # a tiny last one would waste a pass
        within = bisect_right(firsts, latest) - 1
        places = [(shared[within] + latest - firsts[within], -latest)]
        earliest = bisect_left(firsts, cuts[-1] + max(max_tokens // 2, 1))
        places += [(shared[n], -firsts[n]) for n in range(earliest, within + 1)]
        cuts.append(-min(places)[1])
    return [*cuts, total] if total else []
