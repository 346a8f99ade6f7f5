"""The work that both sides are given."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from huerto.agents.arena import Arena
from huerto.agents.harness import Harness
from huerto.api.training import train
from huerto.api.wiring import find_tasks
from huerto.progress import Progress
from huerto.settings import DEFAULT_SUITE
from huerto.store.run import Run
from huerto.tasks import Suites
from huerto.training.sources import TaskOrder
from huerto.types import Task

WARM_RUN = Path("runs/bench-warm-start")
WARM_CHECKPOINT = WARM_RUN / "checkpoints" / "warm-start"
# TRL has no grammar mask, no cache to make a redraw cheap, and one row of tokens for an episode.
_PLAIN: dict[str, Any] = {"mask": False, "max_redraws": 0, "rewind": False, "max_turns": 7}


@dataclass(frozen=True)
class Workload:
    checkpoint: Path
    tasks: tuple[Task, ...]
    steps: int
    tasks_per_step: int = 4
    group_size: int = 8
    seed: int = 0
    learning_rate: float = 3e-5
    harness: Harness = field(default_factory=lambda: Harness(**_PLAIN))

    @property
    def order(self) -> TaskOrder:
        return TaskOrder(self.tasks, self.seed, self.tasks_per_step)

    @contextmanager
    def arena(self) -> Iterator[Arena]:
        """With its repositories open already, so that no step is charged for a baseline."""
        with Suites() as suites:
            for repo in {task.spec.repo for task in self.tasks}:
                suites(repo)
            yield Arena(self.harness, suites)


def bundled_tasks() -> tuple[Task, ...]:
    with Suites() as suites:
        return tuple(
            task for task in find_tasks(DEFAULT_SUITE, suites, Progress())() if task.split == "train"
        )


def make_warm_start() -> None:
    resume = Run.is_at(WARM_RUN)
    train(
        out=WARM_RUN,
        resume=resume,
        warm_steps=30,
        rl_steps=0,
        validation_tasks=8,
        held_out_tasks=8,
        **_PLAIN,
    )
