"""`tasks make` and `tasks grade`."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huerto.api.wiring import check_writable, open_suites, tasks_from
from huerto.progress import Progress
from huerto.settings import MakeSettings, Settings
from huerto.tasks import grade, read_predictions, read_tasks, write_tasks


@dataclass(frozen=True)
class Made:
    tasks: int
    out: str
    splits: dict[str, int]
    kinds: dict[str, int]


@dataclass(frozen=True)
class Graded:
    results: list[dict[str, str]]


def tasks_make(*repos: str | Path, progress: Progress | None = None, **options: Any) -> Made:
    """Write verified repair tasks for one or more repositories. Takes the fields of `MakeSettings`."""
    settings = MakeSettings.of(options)
    check_writable(settings.out, read_tasks)
    with open_suites(settings) as suites:
        tasks = tasks_from(
            [Path(r) for r in repos], suites, progress or Progress(), settings.count, settings.seed
        )()
    write_tasks(settings.out, tasks)
    splits, kinds = Counter[str](task.split for task in tasks), Counter(task.kind for task in tasks)
    return Made(len(tasks), str(settings.out), dict(splits.most_common()), dict(kinds.most_common()))


def tasks_grade(tasks: str | Path, predictions: str | Path, **options: Any) -> Graded:
    """Run each task's own tests on each predicted patch. Takes the fields of `Settings`."""
    settings = Settings.of(options)
    known, predicted = read_tasks(Path(tasks)), read_predictions(Path(predictions))
    with open_suites(settings) as suites:
        return Graded(grade(known, predicted, suites))
