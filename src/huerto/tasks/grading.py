"""Grades a file of predictions."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from huerto.errors import HuertoError
from huerto.suite import Project, Projects
from huerto.tasks.files import Prediction
from huerto.tasks.states import start_of
from huerto.tasks.verify import verify
from huerto.types import Mutants, Score, Task


def cores() -> int:
    """How many test runs this process can have going at once."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def project_of(projects: Projects, task: Task) -> Project:
    return projects(task.spec.repo, task.spec.setup)


def ready(projects: Projects, task: Task) -> Project:
    """With its tests measured if the task needs them, so that an unusable repository is bad input."""
    project, spec = project_of(projects, task), task.spec
    if spec.fail_to_pass or spec.pass_to_pass or isinstance(spec.goal, Mutants):
        _ = project.suite
    return project


def grade(
    tasks: Sequence[Task], predictions: Sequence[Prediction], projects: Projects
) -> list[dict[str, str]]:
    """For each prediction, in order: `instance_id`, `status` and `detail`.

    `error` means that the tests gave no verdict: the id is unknown, a patch does not apply, or the
    grader broke. A repository that cannot be opened is bad input, and stops the grading before it starts.
    """
    by_id = {task.id: task for task in tasks}
    opened = {
        p.instance_id: ready(projects, by_id[p.instance_id]) for p in predictions if p.instance_id in by_id
    }

    def result(prediction: Prediction) -> dict[str, str]:
        if task := by_id.get(prediction.instance_id):
            score = _score(opened[task.id], task, prediction)
        else:
            score = Score.unscored(f"No task has the id {prediction.instance_id!r}. Check the tasks file.")
        status = {True: "resolved", False: "unresolved", None: "error"}[score.success]
        return {"instance_id": prediction.instance_id, "status": status, "detail": score.reason}

    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(result, predictions))


def _score(project: Project, task: Task, prediction: Prediction) -> Score:
    try:
        workspace = start_of(project, task).apply(prediction.model_patch or "")
    except (HuertoError, OSError) as error:
        return Score.unscored(str(error))
    return verify(project, task, workspace, prediction.answer or "")
