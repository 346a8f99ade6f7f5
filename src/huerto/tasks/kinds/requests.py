"""A user's own requests, each with a command that checks it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from huerto.errors import InputError
from huerto.rows import numbered_rows
from huerto.sandbox import Base, Workspace
from huerto.sandbox.git import commit_id
from huerto.suite import Project
from huerto.suite.layout import looks_like_any_test_file
from huerto.tasks.proof import reference_scores, start_scores
from huerto.tasks.splits import SHARES, split_by_name
from huerto.tasks.states import reference_of, start_of
from huerto.tasks.stock import digest
from huerto.tasks.targets import changed_clusters
from huerto.types import Command, Fact, Spec, Split, Task

NO_REFERENCE = "has no solution to prove its check by"


class _Row(BaseModel):
    model_config = ConfigDict(extra="forbid")

    request: str = Field(min_length=1)
    check: str = Field(min_length=1)
    solution: str | None = None
    commit: str | None = None
    fact: str | None = None
    id: str | None = None
    split: Split | None = None
    timeout_s: float = Field(120, gt=0, le=86400)

    @model_validator(mode="after")
    def _one_reference(self) -> Self:
        if self.solution and self.commit:
            raise ValueError("A request has a `solution` or a `commit`, and not both")
        return self


def read_requests(path: Path, project: Project) -> list[tuple[Task, bool]]:
    """As tasks that are yet to be proved, each with whether its row gave its split."""
    tasks: dict[str, tuple[Task, bool]] = {}
    for line, row in numbered_rows(path, _Row):
        folder, fact = project.base.origin, Fact(row.fact) if row.fact else None
        goal = Command(row.check, row.timeout_s)
        spec = Spec(
            str(folder), solution=row.solution or None, goal=goal, fact=fact, setup=project.site.setup
        )
        try:
            Workspace(project.base).apply(row.solution or "")
            spec = _done_by(spec, commit_id(folder, row.commit)) if row.commit else spec
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        name = digest(row.request, row.check)[:10]
        id, cluster = row.id or f"{folder.name}.request.{name}", f"{folder.name}/request::{row.id or name}"
        if id in tasks:
            raise InputError(
                f"{path}, line {line}: the request {id!r} is there twice. Remove one, or give ids."
            )
        split = row.split or split_by_name(cluster)
        origin = f"request:{path.name}:{line}"
        tasks[id] = Task(id, row.request, spec, split, cluster, "request", (origin,)), row.split is not None
    return list(tasks.values())


def with_its_functions(project: Project, task: Task, split_of: Callable[[str], Split]) -> Task:
    """In the cluster of a function that its solution changes, so that it cannot teach a held-out one."""
    start = start_of(project, task)
    clusters = [
        c for c in changed_clusters(start, reference_of(project, task) or start) if not c.endswith("::")
    ]
    cluster = max(clusters, key=lambda each: list(SHARES).index(split_of(each)), default=task.cluster)
    return replace(task, cluster=cluster, split=split_of(cluster))


def objection(project: Project, task: Task) -> str:
    """Why a request is not a proved task, if it is not."""
    at_start = start_scores(project, task)
    if any(score.success is not False for score in at_start):
        return "has a check that does not always fail at the start"
    if not (scores := reference_scores(project, task)):
        is_mistyped = re.search(r"exits with 127: .*: [\w.-]+: (command )?not found", at_start[0].reason)
        return "has a check whose program is not installed" if is_mistyped else NO_REFERENCE
    return (
        "" if all(score.success for score in scores) else "has a solution that does not always pass its check"
    )


def _done_by(spec: Spec, commit: str) -> Spec:
    """It starts at the commit's parent. The tests that the commit brought are the verifier's."""
    parent = commit_id(Path(spec.repo), f"{commit}^")
    start, end = (Workspace(Base.at_commit(Path(spec.repo), each)) for each in (parent, commit))
    changed = end.differing(start)
    tests = [
        p for p in changed if looks_like_any_test_file(p) and any(w in p.lower() for w in ("test", "spec"))
    ]
    return replace(
        spec,
        solution=start.taking(end, {*changed} - {*tests}).diff(start),
        test_patch=start.taking(end, tests).diff(start),
        setup=replace(spec.setup, commit=parent),
    )
