"""Which prefixes are cached, and in which slots. It knows nothing of tensors."""

from collections.abc import Sequence

import numpy as np

from huerto.model.layout import Indices

_ROOT = -1
_FREE = np.iinfo(np.int64).max

NO_PATH: Indices = np.empty(0, np.int64)


class PrefixTree:
    """A slot for each distinct prefix. When slots run out, those unused for longest are given up."""

    def __init__(self) -> None:
        self.evictions = 0  # a path found earlier holds while this stays the same
        self._slots: dict[tuple[int, int], int] = {}  # (parent's slot, token) -> slot
        self._edges: dict[int, tuple[int, int]] = {}
        self._free: list[int] = []  # the lowest last, so that the pool stays small
        self._used_at = np.full(0, _FREE)
        self._clock = 0

    @property
    def room(self) -> int:
        return len(self._used_at)

    def tick(self, room: int) -> None:
        """Begin a step with at least this many slots. What a step has touched stays until the next."""
        self._clock += 1
        if room > (size := self.room):
            self._free[:0] = range(room - 1, size - 1, -1)
            self._used_at = np.pad(self._used_at, (0, room - size), constant_values=_FREE)

    def match(self, ids: Sequence[int], known: Indices = NO_PATH) -> Indices:
        """The slots of the longest cached prefix of `ids`, which begin with those that are `known`."""
        found, slot = [], int(known[-1]) if len(known) else _ROOT
        for token in ids[len(known) :]:
            if (slot := self._slots.get((slot, token), _ROOT)) == _ROOT:
                break
            found.append(slot)
        path = np.concatenate([known, np.array(found, np.int64)])
        self._used_at[path] = self._clock
        return path

    def take(self, count: int) -> list[int] | None:
        """Free slots, to be passed on to `attach`, or None if this step has no room left."""
        if len(self._free) < count:
            self._evict(count - len(self._free))
        return [self._free.pop() for _ in range(count)] if count <= len(self._free) else None

    def attach(self, path: Indices, ids: Sequence[int], slots: Sequence[int]) -> Indices:
        """Extend a matched path by `ids` in these slots. Slots that prove needless are free again."""
        added, parent = [], int(path[-1]) if len(path) else _ROOT
        self._free += slots[len(ids) :]
        for token, slot in zip(ids, slots, strict=False):
            edge = parent, token
            if (parent := self._slots.setdefault(edge, slot)) == slot:
                self._edges[slot] = edge
            else:
                self._free.append(slot)
            added.append(parent)
        self._used_at[added] = self._clock
        return np.concatenate([path, np.array(added, np.int64)])

    def _evict(self, needed: int) -> None:
        # A prefix is touched whenever its extension is, so cutting by age leaves no orphan.
        needed = min(max(needed, self.room // 8), self.room)
        newest = min(np.partition(self._used_at, needed - 1)[needed - 1], self._clock - 1)
        for slot in np.flatnonzero(self._used_at <= newest).tolist():
            del self._slots[self._edges.pop(slot)]
            self._used_at[slot] = _FREE
            self._free.append(slot)
            self.evictions += 1
