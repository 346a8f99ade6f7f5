"""A function is given a flaw that ruff finds and the tests do not. Clearing it must break nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from huerto.sandbox import Workspace
from huerto.suite.linter import plain_findings
from huerto.tasks.proof import is_proved
from huerto.tasks.splits import draw
from huerto.tasks.stock import Stock, tried
from huerto.tasks.targets import Target
from huerto.types import Lint, Spec, Task

_REWRITES = (
    (r" is None\b", " == None"),
    (r" is not None\b", " != None"),
    (r"\b(if|and|or|return) (\w+) not in ", r"\1 not \2 in "),
    (r"\b(if|and|or|return) (\w+) is not ", r"\1 not \2 is "),
    (r"\bexcept BaseException:", "except:"),
    (r"\b(Error\()(\"[^\"{}]*\"\))", r"\1f\2"),
)
_ADDITIONS = ("import os", "import json", "from math import floor", "count = 0", "result = None", "seen = []")


def lints(stock: Stock) -> Iterator[Task]:
    return tried(partial(_try, stock), stock.targets)


def _try(stock: Stock, target: Target) -> Task | None:
    if not target.body:
        return None
    project, original = target.project, Workspace(target.project.base)
    start = min(_flawed(target), key=lambda each: draw(stock.seed, each.digest))
    before, after = (plain_findings(project.site, each, [target.path]) for each in (original, start))
    messages = {line.partition(" ")[2] for line in before}
    found = [line for line in after if line.partition(" ")[2] not in messages]
    if len(found) != 1 or not target.stays_quick(start) or not target.suite.run(start, target.tests).ok:
        return None
    origin, setup = str(project.base.origin), project.site.setup
    spec = Spec(origin, start.diff(original), (), target.tests, goal=Lint(target.path), setup=setup)
    statement = f"Clear this finding of ruff's, without silencing it:\n{found[0].replace(' [*]', '')}"
    task = stock.task(project, target.cluster, "lint", statement, spec, f"lint:{target.path}")
    return task if is_proved(project, task) else None


def _flawed(target: Target) -> list[Workspace]:
    """Its own lines in a worse form, or if it has none that suit, a line that does nothing."""
    lines = {index: target.lines[index].strip() for index in target.body}
    rewritten = [
        target.with_lines(range(index, index + 1), [new])
        for index, line in lines.items()
        for pattern, worse in _REWRITES
        if (new := re.sub(pattern, worse, line, count=1)) != line
    ]
    return rewritten or [target.with_lines(target.body[:0], [line]) for line in _ADDITIONS]
