"""What the rigger knows of one task: how it is won, and what has been tried."""

import random
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, field, replace

from huerto.agents.arena import Arena
from huerto.envs.nesting import Win
from huerto.rigger.acceptance import Verdict
from huerto.tasks.wrappers import Nest, in_words, wrapped
from huerto.types import Episode, Task

_MARK = "rigged: "  # in a lineage, once for each wrapper that the rigger added


@dataclass(frozen=True)
class Trial:
    nest: Nest
    episodes: Sequence[Episode] = ()
    verdict: Verdict | None = None  # None if it was refused
    refusal: str = ""
    win: Win | None = None  # the solution, as it replayed through the nest

    @property
    def wins(self) -> list[Episode]:
        return [episode for episode in self.episodes if episode.success]

    @property
    def failures(self) -> list[Episode]:
        return [episode for episode in self.episodes if episode.success is False]

    @property
    def rate(self) -> float:
        return len(self.wins) / max(len(self.wins) + len(self.failures), 1)


@dataclass
class Case:
    task: Task  # without the rigger's wrappers
    arena: Arena
    dice: random.Random
    mates: Sequence[Task] = ()  # other training tasks, to chain it with
    win: Win | None = None
    failure: str = ""  # the proposer's
    trials: list[Trial] = field(default_factory=list)

    @property
    def plain(self) -> Trial:
        return next(trial for trial in self.trials if not trial.nest)

    @property
    def accepted(self) -> Trial | None:
        return next((trial for trial in self.trials if trial.verdict == "in band"), None)

    @property
    def result(self) -> Task:
        return rigged(self.task, self.accepted.nest if self.accepted else ())


# It is resumed once its last candidate's trial has been added to the case.
Proposer = Callable[[Case], AsyncGenerator[Nest]]


def rigged(task: Task, nest: Nest) -> Task:
    lineage = (*task.lineage, *(_MARK + in_words(wrapper) for wrapper in nest))
    return replace(wrapped(task, nest), lineage=lineage)


def unrigged(task: Task) -> tuple[Task, Nest]:
    """Without what the rigger added, and that. The user's own wrappers stay."""
    lineage, wrappers = tuple(step for step in task.lineage if not step.startswith(_MARK)), task.spec.wrappers
    own = max(len(wrappers) - len(task.lineage) + len(lineage), 0)
    return replace(task, spec=replace(task.spec, wrappers=wrappers[:own]), lineage=lineage), wrappers[own:]
