"""Mixes what a run must not forget into its batches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from huerto.policies.local import LocalPolicy
from huerto.training.corpus import Pieces
from huerto.training.embargo import Embargo
from huerto.training.order import TaskOrder
from huerto.training.retention import Kept, split_text
from huerto.training.sources import Demonstrations
from huerto.types import Example

_TEXT_PIECE_WEIGHT = 1 / 8  # a piece has several times the tokens that a demonstration teaches


@dataclass(frozen=True)
class Replay:
    """For a step: demonstrations from the earlier suites in turn, and a piece of text."""

    sources: Sequence[Demonstrations]
    pieces: Pieces
    share: float  # of the weight of the step's own tasks
    order: TaskOrder  # of a step's demonstrations

    @classmethod
    def of(
        cls,
        suites: Sequence[Kept],
        text: str,
        policy: LocalPolicy,
        embargo: Embargo,
        share: float,
        order: TaskOrder,
    ) -> "Replay":
        order = replace(order, per_step=math.ceil(share * order.per_step))
        sources = [
            Demonstrations(
                "replay",
                replace(order, tasks=training),
                kept.arena,
                policy.chat,
                embargo,
            )
            for kept in suites
            if (training := [task for task in kept.tasks if task.split == "train"])
        ]
        return cls(
            sources, Pieces.of([split_text(text, policy.engine.model)[1]], 1, order.seed), share, order
        )

    async def __call__(self, step: int, scale: float) -> list[Example]:
        examples = self.pieces.at(step, scale * self.share * _TEXT_PIECE_WEIGHT)
        count = self.order.per_step
        for place in range(step * count, (step + 1) * count) if self.sources else ():
            number, source = divmod(place, len(self.sources))
            for row in (await self.sources[source].at(self.order.start + number)).examples:
                weights = tuple(weight * scale * self.share for weight in row.imitation_weights)
                examples.append(replace(row, imitation_weights=weights))
        return examples
