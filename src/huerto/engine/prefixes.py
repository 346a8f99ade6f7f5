"""Which prefixes are cached, and in which slots. It knows nothing of tensors."""

from collections.abc import Sequence

import numpy as np

_ROOT = -1
_FREE = np.iinfo(np.int64).max


class PrefixTree:
    """A slot for each distinct prefix. When slots run out, those unused for longest are given up."""

    def __init__(self, capacity: int) -> None:
        self._slots: dict[tuple[int, int], int] = {}  # (parent's slot, token) -> slot
        self._edges = [(_ROOT, _ROOT)] * capacity
        self._free = list(reversed(range(capacity)))
        self._used_at = np.full(capacity, _FREE)
        self._clock = 0

    def tick(self) -> None:
        """Begin a step. What a step has touched stays until the next."""
        self._clock += 1

    def match(self, ids: Sequence[int]) -> list[int]:
        """The slots of the longest cached prefix of `ids`."""
        path: list[int] = []
        slot: int | None = _ROOT
        for token in ids:
            if slot is None or (slot := self._slots.get((slot, token))) is None:
                break
            path.append(slot)
        self._used_at[path] = self._clock
        return path

    def grow(self, path: list[int], ids: Sequence[int]) -> bool:
        """Extend a matched path by new slots for `ids`, or return False if this step has no room left."""
        if len(self._free) < len(ids):
            self._evict(len(ids) - len(self._free))
        if len(self._free) < len(ids):
            return False
        for token in ids:
            slot = self._free.pop()
            self._edges[slot] = edge = (path[-1] if path else _ROOT, token)
            self._slots[edge] = slot
            self._used_at[slot] = self._clock
            path.append(slot)
        return True

    def _evict(self, needed: int) -> None:
        # A prefix is touched whenever its extension is, so cutting by age leaves no orphan.
        needed = min(max(needed, len(self._edges) // 8), len(self._edges))
        newest = min(np.partition(self._used_at, needed - 1)[needed - 1], self._clock - 1)
        for slot in np.flatnonzero(self._used_at <= newest).tolist():
            del self._slots[self._edges[slot]]
            self._used_at[slot] = _FREE
            self._free.append(slot)
