"""The order of a run's tasks. It depends on the seed alone, so a resumed run skips and repeats none."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any

from huerto.types import Task

Steps = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class TaskOrder:
    """Every task once in each pass, and each pass in a new order."""

    tasks: Sequence[Task]
    seed: int
    per_step: int
    start: int = 0  # how many were drawn by earlier stages

    def at(self, step: int) -> list[tuple[int, Task]]:
        """A step's tasks, each with its place in the whole order."""
        first = self.start + step * self.per_step
        return [(place, self.task(place)) for place in range(first, first + self.per_step)]

    def task(self, place: int) -> Task:
        size = len(self.tasks)
        return self.tasks[_shuffled(size, self.seed, place // size)[place % size]]

    def places_left(self, steps: Steps) -> Iterator[int]:
        """A step that does not name its places took them in order."""
        used = {place for n, step in enumerate(steps) for place in step.get("places") or dict(self.at(n))}
        return (place for place in count(self.start) if place not in used)


@lru_cache(maxsize=2)
def _shuffled(size: int, seed: int, epoch: int) -> list[int]:
    return random.Random(f"{seed}/{epoch}").sample(range(size), size)
