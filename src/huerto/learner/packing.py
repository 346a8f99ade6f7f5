"""Packs examples into trees in which each distinct token stands once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from huerto.chat.mask import Masks
from huerto.model.layout import Branch, Layout, lay_out
from huerto.types import Example, Span


@dataclass(frozen=True)
class Choice:
    """A node of the tree at which the policy chose a token, and every example's choice there."""

    row: int  # of the token whose logits decide
    temperature: float
    top_p: float
    allowed: NDArray[np.bool_] | None
    made: list[tuple[Example, int]] = field(default_factory=list)  # an example, and the chosen token's index


@dataclass(frozen=True)
class Tree:
    layout: Layout
    choices: tuple[Choice, ...]


def pack(examples: Sequence[Example], masks: Masks, max_tokens: int) -> Iterator[Tree]:
    """Trees of at most `max_tokens` each, unless a single example is longer."""
    ordered = sorted(examples, key=lambda example: example.ids)
    shared = [0, *(_shared(a.ids[:-1], b.ids[:-1]) for a, b in pairwise(ordered))]
    for start, stop in _cut([len(example.ids) - 1 for example in ordered], shared, max_tokens):
        branches: list[Branch] = []
        choices: dict[object, Choice | None] = {}
        path, count = np.empty(0, np.int64), 0
        for example, common in zip(ordered[start:stop], [0, *shared[start + 1 : stop]], strict=True):
            new = example.ids[common:-1]  # the last token is only ever a target
            path = np.concatenate([path[:common], np.arange(count, count + len(new))])
            count += len(new)
            if new:
                branches.append(Branch(path, new))
            for span in example.spans:
                _add_choices(choices, example, span, path.tolist(), masks)
        yield Tree(lay_out(branches), tuple(choice for choice in choices.values() if choice))


def _add_choices(
    choices: dict[object, Choice | None], example: Example, span: Span, path: list[int], masks: Masks
) -> None:
    """Replay the span's mask. A forced token is no choice, and needs neither logits nor a gradient."""
    mask = masks.start(span.grammar) if span.grammar else None
    settings = span.sampling.temperature, span.sampling.top_p
    for index in range(span.start, span.stop):
        key = (path[index - 1], span.start, span.grammar, settings)
        if key not in choices:
            allowed = mask.allowed() if mask else None
            choices[key] = None if isinstance(allowed, int) else Choice(path[index - 1], *settings, allowed)
        if (choice := choices[key]) and (example.policy_weights[index] or example.imitation_weights[index]):
            choice.made.append((example, index))
        if mask and index + 1 < span.stop:
            mask.advance(example.ids[index])


def _shared(a: Sequence[int], b: Sequence[int]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _cut(lengths: Sequence[int], shared: Sequence[int], max_tokens: int) -> list[tuple[int, int]]:
    """Ranges of sorted examples, cut where neighbours share least, since a cut computes that twice."""

    def size(start: int, stop: int) -> int:
        return sum(lengths[start:stop]) - sum(shared[start + 1 : stop])

    ranges: list[tuple[int, int]] = []
    pending = [(0, len(lengths))] if lengths else []
    while pending:
        start, stop = pending.pop()
        if stop - start > 1 and size(start, stop) > max_tokens:
            middle = min(range(start + 1, stop), key=lambda i: (shared[i], abs(2 * i - start - stop)))
            pending += [(middle, stop), (start, middle)]
        elif ranges and size(ranges[-1][0], stop) <= max_tokens:
            ranges[-1] = (ranges[-1][0], stop)
        else:
            ranges.append((start, stop))
    return ranges
