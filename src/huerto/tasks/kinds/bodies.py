"""A function's body is deleted. Its signature and docstring stay."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from huerto.tasks.proof import Catch, caught, is_proved
from huerto.tasks.stock import Stock, tried
from huerto.tasks.targets import Target
from huerto.types import Task

_MAX_LINES = 60


def bodies(stock: Stock) -> Iterator[Task]:
    return tried(partial(_try, stock), stock.targets)


def _try(stock: Stock, target: Target) -> Task | None:
    if not 0 < len(target.body) <= _MAX_LINES:
        return None
    broken = target.with_lines(target.body, ["raise NotImplementedError"])
    if not target.stays_quick(broken):
        return None
    catch = caught(target.suite, broken, target.tests, target.reach.__getitem__)
    if not isinstance(catch, Catch):
        return None
    project = target.project
    statement = f"Write the body of `{target.function}` in {target.path}.\n{catch.statement}"
    task = stock.task(
        project, target.cluster, "body", statement, catch.spec(project), f"delete:{target.path}"
    )
    return task if is_proved(project, task, start_failed=True) else None
