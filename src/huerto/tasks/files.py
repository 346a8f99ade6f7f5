"""Tasks and predictions on disk, in the field names of SWE-smith and SWE-bench."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from huerto.errors import InputError
from huerto.rows import numbered_rows, read_rows, write_rows
from huerto.types import RepairSpec, Split, Task


class Prediction(BaseModel):
    """A proposed fix: a diff against the broken repository. Null or empty changes nothing."""

    model_config = ConfigDict(frozen=True, protected_namespaces=())

    instance_id: str = Field(min_length=1)
    model_patch: str | None
    model_name_or_path: str | None = None


class _TaskRow(BaseModel):
    instance_id: str = Field(min_length=1)
    repo: str = Field(min_length=1)
    problem_statement: str
    patch: str = Field(min_length=1)
    FAIL_TO_PASS: tuple[str, ...] = Field(min_length=1)
    PASS_TO_PASS: tuple[str, ...]
    split: Split | None = None
    cluster: str | None = None
    kind: str | None = None
    lineage: tuple[str, ...] | None = None

    @field_validator("FAIL_TO_PASS", "PASS_TO_PASS", mode="before")
    @classmethod
    def _list_in_a_string(cls, value: Any) -> Any:
        """SWE-bench stores these lists as JSON inside a string."""
        try:
            return json.loads(value) if isinstance(value, str) else value
        except json.JSONDecodeError:
            raise ValueError('It must be a list of test ids, such as ["test_core.py::test_add"]') from None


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
        return str((Path(path).parent / Path(repo).expanduser()).resolve())

    return [
        Task(
            id=row.instance_id,
            statement=row.problem_statement,
            spec=RepairSpec(folder(row.repo), row.patch, row.FAIL_TO_PASS, row.PASS_TO_PASS),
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
            }
            for task in tasks
        ),
    )


def read_predictions(path: str | Path) -> list[Prediction]:
    """The predictions of a file, in order. An instance may appear more than once."""
    return read_rows(path, Prediction)
