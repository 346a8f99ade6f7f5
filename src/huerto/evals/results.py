"""Results files, with a row for each episode, and the success rates that they give."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, GetPydanticSchema
from pydantic_core import core_schema

from huerto.errors import InputError
from huerto.rows import numbered_rows, write_rows
from huerto.stats import Estimate, estimate_rate


@dataclass(frozen=True, slots=True)
class Result:
    """One episode. `success` is None if it could not be scored. Rows with one `task` are its samples."""

    task: str
    success: bool | None
    cluster: str | None = None
    reward: float | None = None
    harness: str | None = None
    kind: str | None = None
    turns: int | None = None
    exact: bool | None = None
    harness_parts: dict[str, Any] | None = None  # on the first row of a harness


def _one_of(rule: str, *choices: core_schema.CoreSchema) -> GetPydanticSchema:
    """A union that fails with one plain rule, and runs no Python for each row."""
    schema = core_schema.union_schema(
        list(choices), mode="left_to_right", custom_error_type="rule", custom_error_message=rule
    )
    return GetPydanticSchema(lambda _source, _handler: schema)


_Name = Annotated[
    str | int,
    _one_of(
        "It must be text that is not empty, or a whole number without a decimal point",
        core_schema.str_schema(strict=True, min_length=1),
        core_schema.int_schema(strict=True),
    ),
]
_Success = Annotated[
    float,
    _one_of(
        "It must be true or 1, false or 0, or null for unscored, without quotes",
        core_schema.bool_schema(strict=True),
        core_schema.float_schema(strict=True, ge=0, le=0),
        core_schema.float_schema(strict=True, ge=1, le=1),
    ),
]


class _Row(BaseModel):
    model_config = ConfigDict(extra="ignore")

    task: _Name
    success: _Success | None
    cluster: _Name | None = None
    reward: float | None = None
    harness: str | None = None
    kind: str | None = None
    turns: int | None = None
    exact: bool | None = None
    harness_parts: dict[str, Any] | None = None


def read_results(path: str | Path) -> list[Result]:
    """The rows of a results file. The names 7 and "7" are the same."""
    return [
        Result(
            str(row.task),
            None if row.success is None else bool(row.success),
            None if row.cluster is None else str(row.cluster),
            row.reward,
            row.harness,
            row.kind,
            row.turns,
            row.exact,
            row.harness_parts,
        )
        for _, row in numbered_rows(path, _Row)
    ]


def write_results(path: str | Path, results: Iterable[Result]) -> None:
    """Write a row for each result, without the optional fields that are not set."""
    write_rows(path, map(_as_row, results))


def _as_row(result: Result) -> dict[str, Any]:
    return {key: value for key, value in asdict(result).items() if value is not None or key == "success"}


def success_rate(results: Sequence[Result]) -> Estimate:
    """The chance that one try succeeds. Tasks weigh the same, and unscored rows are left out."""
    return _estimate(task_rates(results), results)


def exact_rate(results: Sequence[Result]) -> Estimate:
    """The chance that one try gives back the original code."""
    return success_rate([replace(row, success=row.success and bool(row.exact)) for row in results])


def best_of(results: Sequence[Result]) -> Estimate:
    """The share of tasks on which any scored sample succeeded."""
    return _estimate({task: float(rate > 0) for task, rate in task_rates(results).items()}, results)


def by_kind(results: Sequence[Result]) -> dict[str, Estimate]:
    """The success rate of each kind that has a scored row, in order of name."""
    kinds: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.kind is not None and result.success is not None:
            kinds[result.kind].append(result)
    return {kind: success_rate(kinds[kind]) for kind in sorted(kinds)}


def task_rates(results: Iterable[Result]) -> dict[str, float]:
    """Each task's mean over its scored samples. A task with none is absent."""
    wins: dict[str, int] = defaultdict(int)
    tries: dict[str, int] = defaultdict(int)
    for result in results:
        if result.success is not None:
            wins[result.task] += result.success
            tries[result.task] += 1
    return {task: wins[task] / count for task, count in tries.items()}


def task_clusters(tasks: Iterable[str], results: Iterable[Result]) -> list[Hashable]:
    """The cluster of each task: the one that any of its rows names, or else one of its own."""
    named: dict[str, str] = {}
    for result in results:
        if result.cluster is not None and named.setdefault(result.task, result.cluster) != result.cluster:
            raise InputError(
                f"The task {result.task!r} is in the clusters {named[result.task]!r} and {result.cluster!r}, "
                "but a task has only one. Give all its rows the same cluster, or rename one of the tasks."
            )
    # A position is an int, so it cannot collide with a cluster's name.
    return [named.get(task, position) for position, task in enumerate(tasks)]


def _estimate(rates: Mapping[str, float], results: Sequence[Result]) -> Estimate:
    if not rates:
        raise InputError(
            f"None of the {len(results)} results is scored, and a success rate needs at least one. "
            "Find out why the episodes were not scored, and evaluate again."
        )
    return estimate_rate(list(rates.values()), task_clusters(rates, results))
