"""Is the bug gone? The task's own tests decide, in the sandbox."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

from huerto.errors import HuertoError, InputError
from huerto.sandbox import Sandbox, Workspace
from huerto.suite import Report, Suite
from huerto.tasks.files import Prediction
from huerto.types import Score, Task


class Suites:
    """Opens each repository's suite once, and closes them all at the end."""

    def __init__(self, python: str | Path | None = None, sandbox: Sandbox | None = None) -> None:
        self._python = python
        self._sandbox = sandbox
        self._suites: dict[Path, Suite] = {}
        self._locks: dict[Path, threading.Lock] = {}

    def __call__(self, repo: str | Path) -> Suite:
        folder = Path(repo).resolve()
        # A lock for each folder, so that one slow baseline holds up no other repository.
        with self._locks.setdefault(folder, threading.Lock()):
            if folder not in self._suites:
                self._suites[folder] = Suite.open(folder, python=self._python, sandbox=self._sandbox)
            return self._suites[folder]

    def close(self) -> None:
        for folder, lock in list(self._locks.items()):
            with lock:
                if folder in self._suites:
                    self._suites.pop(folder).close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def cores() -> int:
    """How many test runs this process can have going at once."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def broken_workspace(suite: Suite, task: Task) -> Workspace:
    """The repository with the task's bug in it."""
    try:
        return Workspace(suite.base).apply(task.spec.patch)
    except InputError as error:
        raise InputError(
            f"The patch of task {task.id!r} does not fit {task.spec.repo}: {error} "
            "If the repository has changed, make the tasks again."
        ) from None


def verify(suite: Suite, task: Task, workspace: Workspace) -> Score:
    """Score a workspace. Whatever its code does to the tests is a failure; our own faults are unscored."""
    try:
        workspace = _with_own_tests(suite, workspace, broken_workspace(suite, task))
        tests = (*task.spec.fail_to_pass, *task.spec.pass_to_pass, *suite.affected(workspace))
        report = suite.run(workspace, tuple(dict.fromkeys(tests)), fail_fast=True)
    except (HuertoError, OSError) as error:
        return Score.unscored(str(error))
    if report.ok:
        return Score(True, {"outcome": 1.0}, exact=not workspace.changes)
    return Score(False, {"outcome": 0.0}, _cause(report))


def grade(
    tasks: Sequence[Task], predictions: Sequence[Prediction], suite_for: Callable[[str], Suite]
) -> list[dict[str, str]]:
    """For each prediction, in order: `instance_id`, `status` and `detail`.

    `error` means that the tests gave no verdict: the id is unknown, a patch does not apply, or the
    grader broke. A repository that cannot be opened is bad input, and stops the grading before it starts.
    """
    by_id = {task.id: task for task in tasks}
    repos = dict.fromkeys(by_id[p.instance_id].spec.repo for p in predictions if p.instance_id in by_id)
    suites = {repo: suite_for(repo) for repo in repos}

    def result(prediction: Prediction) -> dict[str, str]:
        if task := by_id.get(prediction.instance_id):
            score = _score(suites[task.spec.repo], task, prediction.model_patch or "")
        else:
            score = Score.unscored(f"No task has the id {prediction.instance_id!r}. Check the tasks file.")
        status = {True: "resolved", False: "unresolved", None: "error"}[score.success]
        return {"instance_id": prediction.instance_id, "status": status, "detail": score.reason}

    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(result, predictions))


def _score(suite: Suite, task: Task, patch: str) -> Score:
    try:
        workspace = broken_workspace(suite, task)
        if patch.strip():
            # Tools that strip a model's reply take the diff's last newline with it.
            workspace = workspace.apply(patch if patch.endswith("\n") else patch + "\n")
    except (HuertoError, OSError) as error:
        return Score.unscored(str(error))
    return verify(suite, task, workspace)


def _with_own_tests(suite: Suite, workspace: Workspace, broken: Workspace) -> Workspace:
    for path in sorted({*workspace.changes, *broken.changes}, key=broken.exists):  # deletions first
        if suite.is_test_file(path):
            workspace = workspace.write(path, broken.read(path) if broken.exists(path) else None)
    return workspace


def _cause(report: Report) -> str:
    if report.timed_out:
        return "The tests ran out of time."
    if report.broken:
        return report.broken
    if report.failed:
        return f"{report.failed[0]} did not pass."
    return next((f"{test} is {o.status}." for test, o in report.outcomes.items() if o.status != "passed"), "")
