"""Two or three proved bugs at once, in different files where the repository has several."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from huerto.errors import InputError
from huerto.sandbox import Workspace
from huerto.tasks.kinds.bugs import bugs
from huerto.tasks.proof import Catch, caught, is_proved
from huerto.tasks.stock import Stock, tried
from huerto.types import Task

_PATIENCE = 6  # bugs of one file that may wait for one of another


def several(stock: Stock) -> Iterator[Task]:
    return tried(partial(_try, stock), _groups(stock))


def _groups(stock: Stock) -> Iterator[list[Task]]:
    """All of one split, so that no training task holds a held-out function's bug."""
    waiting: dict[object, list[Task]] = defaultdict(list)
    made = 0
    for bug in bugs(stock):
        (pool := waiting[bug.spec.repo, bug.split]).append(bug)
        by_file = {each.cluster.rpartition("::")[0]: each for each in pool}
        apart = (
            by_file if len(pool) < _PATIENCE or len(by_file) > 1 else {each.cluster: each for each in pool}
        )
        if len(apart) >= (2 if len(pool) >= _PATIENCE else 2 + made % 2):
            group, made = list(apart.values())[:3], made + 1
            pool[:] = [each for each in pool if each not in group]
            yield group


def _try(stock: Stock, group: list[Task]) -> Task | None:
    project = next(p for p in stock.projects if str(p.base.origin) == group[0].spec.repo)
    broken = Workspace(project.base)
    try:
        for bug in group:
            broken = broken.apply(bug.spec.patch)
    except InputError:  # they lie too close together
        return None
    tests = dict.fromkeys(test for bug in group for test in (*bug.spec.fail_to_pass, *bug.spec.pass_to_pass))
    catch, shown = caught(project.suite, broken, list(tests)), [bug.spec.fail_to_pass[0] for bug in group]
    if not isinstance(catch, Catch) or len({*shown} & {*catch.failing}) < len(group):
        return None
    outcomes = project.suite.run(broken, list(tests)).outcomes
    failures = "\n".join(f"{test} fails:\n{outcomes[test].output}" for test in shown)
    statement, spec = f"There are {len(group)} bugs.\n{failures}", catch.spec(project)
    task = stock.task(project, group[0].cluster, "several", statement, spec, "combine")
    task = replace(task, lineage=(*(step for bug in group for step in bug.lineage), "combine"))
    return task if is_proved(project, task, start_failed=True) else None
