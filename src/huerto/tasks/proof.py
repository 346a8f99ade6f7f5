"""A task is kept only if its start fails and its reference passes, each twice."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from huerto.errors import HuertoError
from huerto.sandbox import Workspace
from huerto.suite import AnySuite, Project
from huerto.tasks.states import reference_of, start_of
from huerto.tasks.verify import verify
from huerto.types import Answer, Score, Spec, Task

ATTEMPTS = (0, 1)


def reference_answer(task: Task) -> str:
    return ", ".join(task.spec.goal.items) if isinstance(task.spec.goal, Answer) else ""


def start_scores(project: Project, task: Task) -> list[Score]:
    return [verify(project, task, start_of(project, task), attempt=attempt) for attempt in ATTEMPTS]


def reference_scores(project: Project, task: Task) -> list[Score]:
    """Empty if the task has no reference."""
    answer = reference_answer(task)
    reference = start_of(project, task) if answer else reference_of(project, task)
    return [verify(project, task, reference, answer, attempt) for attempt in ATTEMPTS] if reference else []


def is_proved(project: Project, task: Task, *, start_failed: bool = False) -> bool:
    """`start_failed` says that `caught` has shown that half."""
    if not start_failed and any(_successes(task, start_scores(project, task))):
        return False
    passes = _successes(task, reference_scores(project, task))
    return bool(passes) and all(passes)


def _successes(task: Task, scores: Sequence[Score]) -> list[bool]:
    if unscored := next((score for score in scores if score.success is None), None):
        raise HuertoError(f"The task {task.id} could not be graded: {unscored.reason}")
    return [bool(score.success) for score in scores]


@dataclass(frozen=True)
class Catch:
    """Tests that failed twice on a broken workspace. The first is the one to show."""

    broken: Workspace
    failing: tuple[str, ...]
    passing: tuple[str, ...]
    statement: str

    def spec(self, project: Project) -> Spec:
        patch = self.broken.diff(Workspace(project.base))
        return Spec(str(project.base.origin), patch, self.failing, self.passing, setup=project.site.setup)


def caught(
    suite: AnySuite, broken: Workspace, tests: Sequence[str], breadth: Callable[[str], int] = lambda test: 0
) -> Catch | Literal["unfit", "hung"]:
    """Shows the failing test that has the least `breadth`, and then the shortest output."""
    first = suite.run(broken, tests)
    failing = tuple(test for test in tests if first.outcomes[test].status == "failed")
    is_whole = all(outcome.status != "missing" for outcome in first.outcomes.values())
    if first.timed_out or first.broken or not (failing and is_whole):
        return "hung" if first.timed_out else "unfit"
    again = suite.run(broken, failing[::-1], attempt=1)
    if again.timed_out or again.broken or any(again.outcomes[test].status != "failed" for test in failing):
        return "hung" if again.timed_out else "unfit"
    shown = min(failing, key=lambda test: (breadth(test), len(first.outcomes[test].output), test))
    passing = tuple(test for test in tests if first.outcomes[test].status == "passed")
    ordered = (shown, *(test for test in failing if test != shown))
    return Catch(broken, ordered, passing, f"{shown} fails:\n{first.outcomes[shown].output}")
