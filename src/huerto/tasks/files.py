"""Tasks and predictions on disk, in the field names of SWE-smith and SWE-bench."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, model_validator

from huerto.errors import InputError
from huerto.rows import numbered_rows, read_rows, write_rows
from huerto.types import Fact, Goal, Setup, Spec, Split, Task


class Prediction(BaseModel):
    """A proposed fix: a diff against the broken repository. Null or empty changes nothing."""

    model_config = ConfigDict(frozen=True, protected_namespaces=())

    instance_id: str = Field(min_length=1)
    model_patch: str | None
    model_name_or_path: str | None = None
    answer: str | None = None  # to a question


def _list_in_a_string(value: Any) -> Any:
    """SWE-bench stores these lists as JSON inside a string."""
    try:
        listed = json.loads(value) if isinstance(value, str) else value
    except json.JSONDecodeError:
        raise ValueError('It must be a list of test ids, such as ["test_core.py::test_add"]') from None
    return tuple(listed) if isinstance(listed, list) else listed


TestIds = Annotated[tuple[str, ...], BeforeValidator(_list_in_a_string)]
SETUP, _SPEC = TypeAdapter(Setup), TypeAdapter(Spec)
_OPTIONAL = {"solution", "test_patch", "control", "fact", "setup"}


class _TaskRow(BaseModel):
    instance_id: str = Field(min_length=1)
    repo: str
    problem_statement: str
    patch: str = ""
    FAIL_TO_PASS: TestIds = ()
    PASS_TO_PASS: TestIds = ()
    split: Split | None = None
    cluster: str | None = None
    kind: str | None = None
    lineage: tuple[str, ...] | None = None
    solution: str | None = None
    test_patch: str | None = None
    control: str | None = None
    goal: Annotated[Goal, Field(discriminator="type")] | None = None
    fact: Fact | None = None
    setup: Setup | None = None
    base_commit: Any = None
    image_name: Any = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        setup, goal = self.setup or Setup(), self.goal
        if not (self.repo or setup.image):
            raise ValueError("The field 'repo' is empty. It must name the repository's folder")
        if not (self.FAIL_TO_PASS or goal):
            raise ValueError(
                "The field 'FAIL_TO_PASS' is missing or empty. A task needs at least 1 test, or a 'goal'"
            )
        if not (self.patch or goal or self.solution or self.test_patch):
            raise ValueError("The field 'patch' is missing or empty. It must introduce the bug")
        if goal and not all(vars(goal).values()):
            raise ValueError(f"The goal {goal} has an empty field")
        return self


def read_tasks(path: str | Path) -> list[Task]:
    """The tasks of a file. A row without a split takes its cluster's, or else `train`."""
    rows = list(numbered_rows(path, _TaskRow))
    first_lines: dict[str, int] = {}
    splits: dict[str | None, tuple[Split, int]] = {}
    for line, row in rows:
        if (first := first_lines.setdefault(row.instance_id, line)) != line:
            raise InputError(
                f"{path}, line {line}: the instance_id {row.instance_id!r} is also on line {first}. "
                "Give each task its own id."
            )
        if row.cluster and row.split:
            split, first = splits.setdefault(row.cluster, (row.split, line))
            if split != row.split:
                raise InputError(
                    f"{path}, line {line}: the cluster {row.cluster!r} is in {row.split!r} here and in "
                    f"{split!r} on line {first}. Put all the tasks of a cluster in one split."
                )

    @cache
    def folder(repo: str) -> str:
        return str((Path(path).parent / Path(repo).expanduser()).resolve()) if repo else ""

    for line, row in rows:
        is_foreign = (row.base_commit or row.image_name) and re.fullmatch(r"[\w-]+/[\w.-]+", row.repo)
        if is_foreign and not Path(folder(row.repo)).is_dir():
            raise InputError(
                f"{path}, line {line}: {row.repo!r} is not a folder, and this is a row of SWE-bench or "
                f"SWE-smith. Convert the file first: huerto tasks import {path} --out FILE"
            )

    return [
        Task(
            id=row.instance_id,
            statement=row.problem_statement,
            spec=Spec(
                *(folder(row.repo), row.patch, row.FAIL_TO_PASS, row.PASS_TO_PASS, row.solution),
                *(row.test_patch or "", row.control or "", row.goal, row.fact, row.setup or Setup()),
            ),
            split=row.split or (splits[row.cluster][0] if row.cluster in splits else "train"),
            cluster=row.cluster or "",
            kind=row.kind or "",
            lineage=row.lineage or (),
        )
        for _, row in rows
    ]


def write_tasks(path: str | Path, tasks: Iterable[Task]) -> None:
    """Write a file that `read_tasks` reads back as the same tasks."""
    write_rows(
        path,
        (
            {
                "instance_id": task.id,
                "repo": task.spec.repo,
                "problem_statement": task.statement,
                "patch": task.spec.patch,
                "FAIL_TO_PASS": task.spec.fail_to_pass,
                "PASS_TO_PASS": task.spec.pass_to_pass,
                "split": task.split,
                "cluster": task.cluster,
                "kind": task.kind,
                "lineage": task.lineage,
                **_SPEC.dump_python(task.spec, include=_OPTIONAL, exclude_defaults=True),
                **({"goal": asdict(task.spec.goal)} if task.spec.goal else {}),
            }
            for task in tasks
        ),
    )


def read_predictions(path: str | Path) -> list[Prediction]:
    """The predictions of a file, in order. An instance may appear more than once."""
    return read_rows(path, Prediction)
