"""Tensors with a row for each slot of a prefix tree."""

from collections.abc import Hashable

import torch
from torch import Tensor

from huerto.model.layout import round_up


class Pool:
    """It grows with the highest slot in use, so memory follows the work and not the budget."""

    def __init__(self, capacity: int, size: int = 0) -> None:
        self.capacity = capacity
        self.size = size
        self.stamp = object()  # changes whenever the tensors move
        self.caches: dict[tuple[int, ...], object] = {}  # the slow path's, by their tokens
        self._tensors: dict[Hashable, Tensor] = {}

    def reserve(self, size: int) -> None:
        if size > self.size:
            self.size, self.stamp = min(round_up(size + size // 4, 256), self.capacity), object()
            for name, old in self._tensors.items():
                self._tensors[name] = old.new_zeros(self.size, *old.shape[1:])
                self._tensors[name][: len(old)] = old

    def __getitem__(self, name: Hashable) -> Tensor:
        return self._tensors[name]

    def tensor(self, name: Hashable, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        """Rows shaped as those of `like`, which start as zeros."""
        if name not in self._tensors:
            self._tensors[name] = like.new_zeros(self.size, *like.shape[1:], dtype=dtype)
        return self._tensors[name]
