"""Tensors with a row for each slot of a prefix tree."""

from collections.abc import Hashable

import torch
from torch import Tensor

from huerto.model.hardware import return_free_pages
from huerto.model.layout import round_up


class Pool:
    """It grows with the highest slot in use, so memory follows the work and not the budget."""

    def __init__(self, capacity: int, size: int = 0) -> None:
        self.capacity = capacity
        self.size = size
        self.stamp = object()  # changes whenever the tensors move
        self.caches: dict[tuple[int, ...], object] = {}  # the slow path's, by their tokens
        self._tensors: dict[Hashable, Tensor] = {}
        self._gradients: dict[Hashable, Tensor] = {}

    def reserve(self, size: int) -> None:
        if size > self.size:
            self.size, self.stamp = min(round_up(size + size // 4, 256), self.capacity), object()
            for name, old in self._tensors.items():
                self._tensors[name] = old.new_empty(self.size, *old.shape[1:])
                self._tensors[name][: len(old)] = old
            if any(tensor.is_cpu for tensor in self._tensors.values()):
                return_free_pages()  # the old tensors leave holes too small for the next ones

    def __getitem__(self, name: Hashable) -> Tensor:
        return self._tensors[name]

    def tensor(self, name: Hashable, like: Tensor) -> Tensor:
        """Rows shaped as those of `like`."""
        if name not in self._tensors:
            self._tensors[name] = like.new_empty(self.size, *like.shape[1:])
        return self._tensors[name]

    def gradient(self, name: Hashable) -> Tensor:
        """In fp32, and zero at first. A pool that has gradients must not grow."""
        if name not in self._gradients:
            self._gradients[name] = torch.zeros_like(self._tensors[name], dtype=torch.float32)
        return self._gradients[name]
