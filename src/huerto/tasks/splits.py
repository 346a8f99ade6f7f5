"""Which split a function belongs to. Neither the seed nor the number of tasks has a say."""

from __future__ import annotations

import hashlib
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from huerto.types import Split, Task

SHARES: dict[Split, tuple[float, float]] = {
    "train": (0.0, 0.7),
    "validation": (0.7, 0.8),
    "held_out": (0.8, 1.0),
}


def draw(*key: object) -> float:
    """A number in [0, 1) that depends on the key alone, in every process."""
    return int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:6]) / 2**48


def assign_splits(functions: Iterable[tuple[str, str, str]]) -> dict[str, Split]:
    """The split of each cluster, from a (repository, cluster, code) for each function.

    Clusters with the same code share a split. A repository with three different functions has all three.
    """
    functions = sorted(functions)
    leaders = _leaders((cluster, code) for _, cluster, code in functions)
    splits = {leader: split_by_name(leader) for leader in leaders.values()}
    owned: dict[str, set[str]] = defaultdict(set)
    for repo, cluster, _ in functions:
        if leaders[cluster] == cluster:
            owned[repo].add(cluster)
    for clusters in owned.values():
        _fill_empty_splits(sorted(clusters), splits)
    return {cluster: splits[leader] for cluster, leader in leaders.items()}


def spread(tasks: Sequence[Task], split: Split, limit: int) -> list[Task]:
    """Up to `limit` tasks of a split, from as many clusters as it has. The same for every seed."""
    clusters: dict[str, list[Task]] = defaultdict(list)
    for task in random.Random(0).sample(list(tasks), len(tasks)):
        if task.split == split:
            clusters[task.cluster or task.id].append(task)
    return [task for round in zip_longest(*clusters.values()) for task in round if task][:limit]


def split_by_name(cluster: str) -> Split:
    return next(split for split, (_, high) in SHARES.items() if _place(cluster) < high)


def _place(cluster: str) -> float:
    """Without the folder's name, or a clone under another would hold out what was trained on."""
    return draw(cluster.partition("/")[2])


def _leaders(functions: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For each cluster, the first by name of all those that it is joined to by equal code."""
    parents: dict[str, str] = {}
    first_with: dict[str, str] = {}

    def root(cluster: str) -> str:
        while parents.setdefault(cluster, cluster) != cluster:
            cluster = parents[cluster]
        return cluster

    for cluster, code in functions:
        first, second = sorted((root(cluster), root(first_with.setdefault(code, cluster))))
        parents[second] = first
    return {cluster: root(cluster) for cluster in parents}


def _fill_empty_splits(clusters: list[str], splits: dict[str, Split]) -> None:
    for split, share in SHARES.items():
        members = {name: [c for c in clusters if splits[c] == name] for name in SHARES}
        largest = max(members.values(), key=len)
        if not members[split] and len(largest) > 1:
            _, nearest = min((abs(_place(cluster) - sum(share) / 2), cluster) for cluster in largest)
            splits[nearest] = split
