"""One line of a function is changed, and the tests are shown to catch it."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Literal

from huerto.tasks.grading import cores
from huerto.tasks.kinds.foreign import foreign_bugs
from huerto.tasks.mutate import Mutation, mutations
from huerto.tasks.proof import Catch, caught, is_proved
from huerto.tasks.schedule import Schedule
from huerto.tasks.stock import Stock
from huerto.tasks.targets import Target
from huerto.types import Task

WINDOW = 32  # mutants chosen ahead of their verdicts; not tied to the cores, as it shapes the choice

Trial = Task | Literal["unfit", "hung"]


def bugs(stock: Stock) -> Iterator[Task]:
    schedule = Schedule(stock.targets, stock.seed)
    trials: deque[tuple[Target, Mutation, Future[Trial]]] = deque()
    pool = ThreadPoolExecutor(cores() + 1)
    try:
        while True:
            while len(trials) < WINDOW and (chosen := schedule.take()):
                trials.append((*chosen, pool.submit(_try, stock, *chosen)))
            if not trials:
                break
            # Verdicts are taken in the order asked, not the order reached, so timing changes nothing.
            target, mutation, future = trials.popleft()
            trial = future.result()
            schedule.record(target, mutation, kept=isinstance(trial, Task), hung=trial == "hung")
            if isinstance(trial, Task):
                yield trial
    finally:
        pool.shutdown(cancel_futures=True)
    yield from foreign_bugs(stock)


def _try(stock: Stock, target: Target, mutation: Mutation) -> Trial:
    suite, source = target.suite, mutation.apply(target.source)
    repairs = mutations(source, range(mutation.line, mutation.line + 1))
    if all(repair.new_line != mutation.old_line for repair in repairs):
        return "unfit"  # the random-edit baseline must be able to solve every task
    broken = target.rewritten(source)
    if not target.stays_quick(broken):
        return "hung"
    catch = caught(suite, broken, suite.covering(target.path, [mutation.line]), target.reach.__getitem__)
    if not isinstance(catch, Catch):
        return catch
    project, kind = target.project, mutation.kind
    key = (target.path, mutation.line, mutation.old_line, mutation.new_line)
    origin = f"mutate:{kind}:{target.path}:{mutation.line}"
    task = stock.task(project, target.cluster, kind, catch.statement, catch.spec(project), origin, key)
    return task if is_proved(project, task, start_failed=True) else "unfit"
