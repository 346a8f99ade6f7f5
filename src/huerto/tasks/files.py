"""Tasks and predictions on disk, in the field names of SWE-smith and SWE-bench."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    model_validator,
)

from huerto.errors import InputError
from huerto.rows import numbered_rows, read_rows, write_rows
from huerto.tasks.wrappers import MAX_WRAPPERS, data_of, in_words, links, wrapper_from
from huerto.types import Chain, Contract, Fact, Goal, Setup, Spec, Split, Stage, Task, World, Wrapper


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
_OPTIONAL = {"solution", "test_patch", "control", "fact", "setup", "world"}


def _wrapper(data: Any) -> Stage | Contract | list[_TaskRow]:
    """A chain is its rows."""
    if not (isinstance(data, dict) and data.get("type") == "chain"):
        return wrapper_from(data)
    if data.keys() != {"type", "then"} or not (isinstance(data["then"], list) and data["then"]):
        raise ValueError("A chain has one field, 'then', which lists at least one task's row")
    return [_TaskRow.model_validate(row) for row in data["then"]]


class _TaskRow(BaseModel):
    instance_id: str = Field(min_length=1)
    repo: str | None = None
    problem_statement: str | None = None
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
    world: World | None = None
    wrappers: tuple[Annotated[Any, PlainValidator(_wrapper)], ...] = ()
    base_commit: Any = None
    image_name: Any = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        setup, goal = self.setup or Setup(), self.goal
        if self.size > MAX_WRAPPERS:
            raise ValueError(f"It has {self.size} wrappers and links, and may have {MAX_WRAPPERS}")
        if self.world:
            if self.repo or self.patch or self.FAIL_TO_PASS or goal:
                raise ValueError("It has a 'world' and a repository's fields. Chain them, or keep one")
            return self
        for name in ("repo", "problem_statement"):
            if getattr(self, name) is None:
                raise ValueError(f"The field {name!r} is missing")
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

    @property
    def size(self) -> int:
        chained = (row for each in self.wrappers if isinstance(each, list) for row in each)
        return len(self.wrappers) + sum(1 + row.size for row in chained)

    def task(self, folder: Callable[[str], str], split: Split) -> Task:
        world = self.world
        if world and (file := re.fullmatch(r"(.*\.py)(:\w+)?", world.source)):
            world = replace(world, source=folder(file[1]) + (file[2] or ""))
        split = self.split or split
        spec = Spec(
            *(folder(self.repo or ""), self.patch, self.FAIL_TO_PASS, self.PASS_TO_PASS, self.solution),
            *(self.test_patch or "", self.control or "", self.goal, self.fact, self.setup or Setup()),
            *(world, _nest(self.wrappers, folder, split)),
        )
        labels = split, self.cluster or "", self.kind or "", self.lineage or ()
        return Task(self.instance_id, self.problem_statement or "", spec, *labels)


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
        name = row.repo or ""
        is_foreign = (row.base_commit or row.image_name) and re.fullmatch(r"[\w-]+/[\w.-]+", name)
        if is_foreign and not Path(folder(name)).is_dir():
            raise InputError(
                f"{path}, line {line}: {row.repo!r} is not a folder, and this is a row of SWE-bench or "
                f"SWE-smith. Convert the file first: huerto tasks import {path} --out FILE"
            )

    tasks = [
        row.task(folder, splits[row.cluster][0] if row.cluster in splits else "train") for _, row in rows
    ]
    if found := crossing(tasks):
        line = next(line for line, row in rows if row.instance_id == found[0].id)
        raise InputError(f"{path}, line {line}: {found[1]}")
    return tasks


def crossing(tasks: Sequence[Task]) -> tuple[Task, str] | None:
    """A task that is, or chains, one that stands in another split, and what to say of it."""
    split_of = {name: task.split for task in tasks for name in (("id", task.id), ("cluster", task.cluster))}
    split_of.pop(("cluster", ""), None)
    for task in tasks:
        for link in links(task):
            splits = {link.split, split_of.get(("id", link.id)), split_of.get(("cluster", link.cluster))}
            if others := splits - {task.split, None}:
                return task, (
                    f"{task.id} is in {task.split!r}, and {link.id} also in {others.pop()!r}. "
                    "Keep a task, its cluster and those that it chains in one split."
                )
    return None


def write_tasks(path: str | Path, tasks: Iterable[Task]) -> None:
    """Write a file that `read_tasks` reads back as the same tasks."""
    write_rows(path, map(task_row, tasks))


def task_row(task: Task) -> dict[str, Any]:
    spec = task.spec
    repository = {
        "repo": spec.repo,
        "problem_statement": task.statement,
        "patch": spec.patch,
        "FAIL_TO_PASS": spec.fail_to_pass,
        "PASS_TO_PASS": spec.pass_to_pass,
    }
    nest = {"wrappers": nest_data(spec.wrappers), "in_words": list(map(in_words, spec.wrappers))}
    return {
        "instance_id": task.id,
        **({} if spec.world else repository),
        "split": task.split,
        "cluster": task.cluster,
        "kind": task.kind,
        "lineage": task.lineage,
        **_SPEC.dump_python(spec, include=_OPTIONAL, exclude_defaults=True),
        **({"goal": asdict(spec.goal)} if spec.goal else {}),
        **(nest if spec.wrappers else {}),
    }


def nest_data(nest: Iterable[Wrapper]) -> list[dict[str, Any]]:
    return [
        {"type": each.type, "then": list(map(task_row, each.then))}
        if isinstance(each, Chain)
        else data_of(each)
        for each in nest
    ]


def nest_from(data: Iterable[Any]) -> tuple[Wrapper, ...]:
    """Of `nest_data`."""
    return _nest(map(_wrapper, data), str, "train")


def _nest(read: Iterable[Any], folder: Callable[[str], str], split: Split) -> tuple[Wrapper, ...]:
    return tuple(
        Chain(tuple(row.task(folder, split) for row in each)) if isinstance(each, list) else each
        for each in read
    )


def read_predictions(path: str | Path) -> list[Prediction]:
    """The predictions of a file, in order. An instance may appear more than once."""
    return read_rows(path, Prediction)
