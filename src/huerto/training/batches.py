"""What the training loop takes from any source."""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Protocol

from huerto.designer.designer import Brief
from huerto.training.order import Steps
from huerto.types import Episode, Example, Task


@dataclass(frozen=True)
class Played:
    """What one place in the order of tasks gave."""

    groups: Sequence[tuple[Task, Sequence[Episode]]]
    rigged: Mapping[str, Any] = field(default_factory=dict)  # a task's new wrappers, as data
    passed_over: Sequence[Episode] = ()  # that are not learned from
    briefs: Sequence[Brief] = ()


@dataclass(frozen=True)
class Batch:
    episodes: list[Episode]
    examples: list[Example]
    places: tuple[int, ...] = ()  # of its tasks, in their order
    skipped_groups: int = 0  # that gave nothing to learn from
    expired_turns: int = 0  # that had an advantage, but were too stale to learn from
    scale: float = 1  # of its tokens' weights, where its loss is a mean over them
    metrics: Mapping[str, Any] = field(default_factory=dict)  # further ones
    asides: Sequence[Episode] = ()  # stored, but in no metric and before no monitor

    @classmethod
    def joining(cls, parts: Mapping[int, "Batch"]) -> "Batch":
        return cls(
            list(chain(*(part.episodes for part in parts.values()))),
            list(chain(*(part.examples for part in parts.values()))),
            tuple(parts),
            sum(part.skipped_groups for part in parts.values()),
            sum(part.expired_turns for part in parts.values()),
        )


class Curriculum(Protocol):
    """Decides what is played at each place in the order of tasks."""

    def resume(self, steps: Steps) -> None: ...

    async def play(self, task: Task, place: int, label: str) -> Played: ...

    def finish(self, batch: Batch, played: Mapping[int, Played]) -> Batch:
        """With what `resume` needs among its metrics."""


# It is told of the steps so far.
Source = Callable[[Steps], AsyncGenerator[Batch]]
