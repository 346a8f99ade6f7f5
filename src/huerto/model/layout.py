"""The tokens of one forward pass: the new ends of some paths through a prefix tree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Branch:
    """A path from the root, whose last `new` tokens are to be computed."""

    ids: Sequence[int]
    slots: Indices  # where each token's key and value lie
    new: int

    @property
    def start(self) -> int:
        return len(self.slots) - self.new


@dataclass(frozen=True)
class Layout:
    """N new tokens, packed branch after branch. Branches that share a prefix should be neighbours."""

    branches: Sequence[Branch]
    ids: Indices  # [N]
    positions: Indices  # [N]
    slots: Indices  # [N]

    @classmethod
    def of(cls, branches: Sequence[Branch]) -> "Layout":
        return cls(
            branches,
            np.array([token for b in branches for token in b.ids[b.start : len(b.slots)]], np.int64),
            np.concatenate([np.arange(b.start, len(b.slots)) for b in branches]),
            np.concatenate([b.slots[b.start :] for b in branches]),
        )

    def paths(self) -> tuple[Indices, Indices]:
        """Where each new token's path begins in a table, and that table of slots."""
        lengths = np.array([len(branch.slots) for branch in self.branches])
        offsets = np.repeat(lengths.cumsum() - lengths, [branch.new for branch in self.branches])
        return offsets, np.concatenate([branch.slots for branch in self.branches])


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step
