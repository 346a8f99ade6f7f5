"""BM25 over a workspace. The base is indexed once, and a changed file's chunks stand in for the base's."""

import threading
from array import array
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from huerto.sandbox import Base, Workspace
from huerto.sandbox.entry import Entry
from huerto.sandbox.scratch import scratch
from huerto.tools.search.chunks import Chunk, chunks, terms

_K1, _B = 1.2, 0.75


class _Index:
    def __init__(self, files: Iterable[tuple[str, Entry]]) -> None:
        self.chunks: list[Chunk] = []
        self.places: dict[str, slice] = {}
        self.lengths = array("i")
        self._postings: dict[str, array[int]] = defaultdict(lambda: array("i"))  # chunk, count, chunk, ...
        for path, entry in files:
            scratch().check_running()
            found = chunks(path, entry)
            self.places[path] = slice(len(self.chunks), len(self.chunks) + len(found))
            for chunk in found:
                for term, count in (counts := chunk.terms).items():
                    self._postings[term].extend((len(self.chunks), count))
                self.lengths.append(counts.total())
                self.chunks.append(chunk)

    def counts(self, term: str) -> NDArray[np.float64]:
        found, postings = np.zeros(len(self.chunks)), np.array(self._postings.get(term, ()), dtype=int)
        found[postings[::2]] = postings[1::2]
        return found


_indexes: WeakKeyDictionary[Base, _Index] = WeakKeyDictionary()
_lock = threading.Lock()


@lru_cache(maxsize=256)
def _of_file(path: str, entry: Entry) -> _Index:
    return _Index([(path, entry)])


def bm25(workspace: Workspace, query: str) -> tuple[list[Chunk], NDArray[np.float64]]:
    """Every chunk and its score. The base's version of a changed file can be the answer, and has no part."""
    with _lock:
        if (base := workspace.base) not in _indexes:
            _indexes[base] = _Index((path, base.entries[path]) for path in base.paths)
    indexes = [_indexes[base], *(_of_file(path, entry) for path, entry in workspace.overlay.items() if entry)]
    every = [chunk for index in indexes for chunk in index.chunks]
    is_live = np.ones(len(every), dtype=bool)
    for path in workspace.overlay:
        is_live[indexes[0].places.get(path, slice(0))] = False
    lengths = np.concatenate([np.array(index.lengths) for index in indexes])[is_live]
    scores = np.zeros(len(lengths))
    damping = _K1 * (1 - _B + _B * lengths * len(lengths) / max(lengths.sum(), 1))
    for term in dict.fromkeys(terms(query)):
        counts = np.concatenate([index.counts(term) for index in indexes])[is_live]
        holders = np.count_nonzero(counts)
        scores += (
            np.log1p((len(counts) - holders + 0.5) / (holders + 0.5))
            * counts
            * (_K1 + 1)
            / (counts + damping)
        )
    return [chunk for chunk, live in zip(every, is_live.tolist(), strict=True) if live], scores
