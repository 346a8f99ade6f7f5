"""What the training loop takes from any source."""

from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import dataclass
from itertools import chain

from huerto.training.order import Steps
from huerto.types import Episode, Example


@dataclass(frozen=True)
class Batch:
    episodes: list[Episode]
    examples: list[Example]
    places: tuple[int, ...] = ()  # of its tasks, in their order
    skipped_groups: int = 0  # that gave nothing to learn from
    expired_turns: int = 0  # that had an advantage, but were too stale to learn from
    scale: float = 1  # of its tokens' weights, where its loss is a mean over them

    @classmethod
    def joining(cls, parts: Mapping[int, "Batch"]) -> "Batch":
        return cls(
            list(chain(*(part.episodes for part in parts.values()))),
            list(chain(*(part.examples for part in parts.values()))),
            tuple(parts),
            sum(part.skipped_groups for part in parts.values()),
            sum(part.expired_turns for part in parts.values()),
        )


# It is told of the steps so far.
Source = Callable[[Steps], AsyncGenerator[Batch]]
