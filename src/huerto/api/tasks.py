"""`tasks make`, `tasks grade` and `tasks check`."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from huerto.api.blocking import with_own_loop
from huerto.api.sourcing import open_projects, open_repos, repository_tasks, tasks_from
from huerto.api.wiring import check_writable
from huerto.errors import InputError
from huerto.progress import Progress
from huerto.settings import CheckSettings, MakeSettings, Settings
from huerto.suite import Project, Projects
from huerto.tasks import grade, project_of, read_predictions, read_tasks, ready, write_tasks
from huerto.tasks.audit import WEAK, Finding, audit
from huerto.tasks.grading import cores
from huerto.tasks.kinds.requests import NO_REFERENCE, objection, read_requests, with_its_functions
from huerto.tasks.splits import split_by_name
from huerto.tasks.stock import Stock
from huerto.types import Task


@dataclass(frozen=True)
class Made:
    tasks: int
    out: str
    splits: dict[str, int]
    kinds: dict[str, int]
    left_out: dict[str, list[str]] = field(default_factory=dict)  # tests and requests, by cause


@dataclass(frozen=True)
class Graded:
    results: list[dict[str, str]]


@dataclass(frozen=True)
class Checked:
    ok: bool
    tasks: int
    problems: list[Finding]
    warnings: list[Finding]


@with_own_loop
def tasks_make(*repos: str | Path, progress: Progress | None = None, **options: Any) -> Made:
    """Write proved tasks for one or more repositories. Takes the fields of `MakeSettings`."""
    settings, progress = MakeSettings.of(options), progress or Progress()
    check_writable(settings.out, read_tasks)
    if settings.requests and len(repos) != 1:
        raise InputError(f"--requests are about one repository, and {len(repos)} were given. Name one.")
    tasks: list[Task] = []
    left_out: dict[str, list[str]] = {}
    with open_projects(settings, progress) as projects:
        opened = open_repos([Path(repo) for repo in repos], settings.setup, projects)
        if settings.requests:
            tasks += _requests(settings, opened[0], projects, left_out, progress)
        if settings.kinds or not settings.requests:
            made = tasks_from(opened, progress, settings.chosen_kinds, settings.count, settings.seed)()
            for test, cause in (pair for project in opened for pair in project.suite.left_out.items()):
                left_out.setdefault(cause, []).append(test)
            if settings.teacher:
                from huerto.api.teaching import restated

                made = asyncio.run(restated(made, settings, projects, progress))
            tasks += made
    write_tasks(settings.out, tasks)
    splits, kinds = Counter[str](task.split for task in tasks), Counter(task.kind for task in tasks)
    return Made(
        len(tasks), str(settings.out), dict(splits.most_common()), dict(kinds.most_common()), left_out
    )


def _requests(
    settings: MakeSettings,
    project: Project,
    projects: Projects,
    left_out: dict[str, list[str]],
    progress: Progress,
) -> list[Task]:
    assert settings.requests
    split_of = Stock([project], settings.seed).split if settings.kinds else split_by_name
    asked, kept = read_requests(settings.requests, project), []
    for number, (task, has_split) in enumerate(asked):
        progress.show("proving requests", number / len(asked))
        if (cause := objection(project_of(projects, task), task)) == NO_REFERENCE and settings.teacher:
            from huerto.api.teaching import solved

            task = asyncio.run(solved(task, settings, projects))
            cause = objection(project_of(projects, task), task)
        if not cause or (cause == NO_REFERENCE and settings.keep_unproved):
            kept.append(task if has_split else with_its_functions(project_of(projects, task), task, split_of))
        else:
            left_out.setdefault(cause, []).append(task.id)
            progress.say(f"The request at {task.lineage[0].partition(':')[2]} {cause}, and is left out.")
    if not kept:
        raise InputError(
            f"No request of {settings.requests} could be proved. Its `check` must fail now, and pass "
            "after its `solution` or `commit`. --teacher looks for a missing solution, and "
            "--keep-unproved goes without."
        )
    return kept


def tasks_grade(
    tasks: str | Path, predictions: str | Path, *, progress: Progress | None = None, **options: Any
) -> Graded:
    """Run each task's own checks on each predicted patch. Takes the fields of `Settings`."""
    settings, predicted = Settings.of(options), read_predictions(Path(predictions))
    with open_projects(settings, progress or Progress()) as projects:
        return Graded(grade(repository_tasks(str(tasks), projects), predicted, projects))


def tasks_check(tasks: str | Path, *, progress: Progress | None = None, **options: Any) -> Checked:
    """Audit a set of tasks. Takes the fields of `CheckSettings`."""
    settings, progress = CheckSettings.of(options), progress or Progress()
    findings: list[Finding] = []
    with open_projects(settings, progress) as projects:
        known: Sequence[Task] = repository_tasks(str(tasks), projects)[: settings.count]
        opened, pool = [ready(projects, task) for task in known], ThreadPoolExecutor(cores())
        try:
            for number, found in enumerate(pool.map(audit, opened, known)):
                progress.show("checking tasks", number / len(known))
                findings += found
        finally:
            pool.shutdown(cancel_futures=True)
    problems = [finding for finding in findings if finding.kind != WEAK]
    return Checked(
        not problems, len(known), problems, [finding for finding in findings if finding.kind == WEAK]
    )
