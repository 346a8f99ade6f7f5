"""Tasks from a repository: put a bug in a function, and keep it if the tests are shown to catch it."""

from __future__ import annotations

import hashlib
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from huerto.errors import HuertoError, InputError
from huerto.sandbox import Workspace
from huerto.suite import Suite
from huerto.tasks.files import read_tasks, write_tasks
from huerto.tasks.mutate import Mutation, mutations
from huerto.tasks.schedule import Schedule
from huerto.tasks.splits import assign_splits
from huerto.tasks.targets import MAX_TESTS_CPU_S, Target, find_targets
from huerto.tasks.verify import cores, verify
from huerto.types import RepairSpec, Split, Task

WINDOW = 32  # mutants chosen ahead of their verdicts; not tied to the cores, as it shapes the choice

Trial = Task | Literal["unfit", "hung"]


def make_tasks(
    suites: Sequence[Suite],
    *,
    count: int | None = None,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> list[Task]:
    """Up to `count` verified tasks, or all under the cap for each function.

    A smaller count gives the beginning of a larger one. `progress` gets the tasks made so far and the
    most that there can be in the end.
    """
    if count is not None and count < 1:
        raise InputError(f"The count is {count}. Ask for at least 1 task, or give no count to make all.")
    suites = list({suite.base.origin: suite for suite in suites}.values())
    cache = _cache_file(suites, count, seed)
    try:
        tasks = read_tasks(cache)
    except InputError:
        tasks = _search(suites, count, seed, progress)
        if not tasks:
            folders = ", ".join(str(suite.base.origin) for suite in suites) or "no repository"
            raise InputError(
                f"No task could be made from {folders}. A task needs a function, outside the test files, "
                "whose quick, passing tests fail when one line of it changes. Add such tests, and check "
                "that they import this folder's code and not an installed copy."
            ) from None
        with suppress(InputError):  # a cache that cannot be written only costs time
            write_tasks(cache, tasks)
    if progress:
        progress(len(tasks), len(tasks))
    return tasks


def _search(
    suites: Sequence[Suite], count: int | None, seed: int, progress: Callable[[int, int], None] | None
) -> list[Task]:
    targets = [target for suite in suites for target in find_targets(suite)]
    splits = assign_splits((target.repo, target.cluster, target.code) for target in targets)
    schedule = Schedule([target for target in targets if target.is_quick], splits, seed)
    labels = _labels(suites)
    tasks: list[Task] = []
    trials: deque[tuple[Target, Mutation, Future[Trial]]] = deque()
    pool = ThreadPoolExecutor(cores() + 1)
    try:
        while len(tasks) != count:
            while len(trials) < WINDOW and (chosen := schedule.take()):
                target, mutation = chosen
                label, split = labels[target.suite.base.origin], splits[target.cluster]
                trials.append((target, mutation, pool.submit(_try, target, mutation, label, split)))
            if not trials:
                break
            # Verdicts are taken in the order asked, not the order reached, so timing changes nothing.
            target, mutation, future = trials.popleft()
            trial = future.result()
            schedule.record(target, mutation, kept=isinstance(trial, Task), hung=trial == "hung")
            if isinstance(trial, Task):
                tasks.append(trial)
            if progress:
                most = len(tasks) + len(trials) + schedule.most_left()
                progress(len(tasks), min(most, count or most))
    finally:
        pool.shutdown(cancel_futures=True)
    return tasks


def _try(target: Target, mutation: Mutation, label: str, split: Split) -> Trial:
    suite, source = target.suite, mutation.apply(target.source)
    repairs = mutations(source, range(mutation.line, mutation.line + 1))
    if all(repair.new_line != mutation.old_line for repair in repairs):
        return "unfit"  # the random-edit baseline must be able to solve every task
    original = Workspace(suite.base)
    broken = original.write(target.path, source.encode())
    if suite.cpu_s(suite.affected(broken)) > 2 * MAX_TESTS_CPU_S:
        return "hung"  # it runs at import, so every try at a fix would run the whole of a slow suite
    tests = suite.covering(target.path, [mutation.line])
    first = suite.run(broken, tests)
    failing = tuple(test for test in tests if first.outcomes[test].status == "failed")
    if first.timed_out or first.broken or not failing:
        return "hung" if first.timed_out else "unfit"

    # Another order, or another option for a single test, makes this a real run and not a recalled one.
    again = suite.run(broken, failing[::-1], fail_fast=len(failing) == 1)
    if again.timed_out or again.broken or any(again.outcomes[test].status != "failed" for test in failing):
        return "hung" if again.timed_out else "unfit"

    shown = min(failing, key=lambda test: (target.reach[test], len(again.outcomes[test].output), test))
    passing = tuple(test for test in tests if first.outcomes[test].status == "passed")
    ordered = (shown, *(test for test in failing if test != shown))
    change = _digest(target.path, mutation.line, mutation.old_line, mutation.new_line)
    task = Task(
        id=f"{label}.{target.function}.{mutation.kind}.{change[:10]}",
        statement=f"{shown} fails:\n{again.outcomes[shown].output}",
        spec=RepairSpec(str(suite.base.origin), broken.diff(original), ordered, passing),
        split=split,
        cluster=target.cluster,
        kind=mutation.kind,
        lineage=(f"mutate:{mutation.kind}:{target.path}:{mutation.line}",),
    )
    reference = verify(suite, task, original)
    if reference.success is None:
        raise HuertoError(f"The reference fix of {task.id} could not be graded: {reference.reason}")
    return task if reference.success else "unfit"


def _labels(suites: Sequence[Suite]) -> dict[Path, str]:
    """How ids name each repository: by its folder's name, and its place if another has that name."""
    folders = [suite.base.origin for suite in suites]
    names = Counter(folder.name for folder in folders)
    return {f: f.name if names[f.name] == 1 else f"{f.name}-{_digest(str(f))[:6]}" for f in folders}


def _cache_file(suites: Sequence[Suite], count: int | None, seed: int) -> Path:
    repos = [
        (str(s.base.origin), s.base.digest, str(s.interpreter.path), s.interpreter.version, s.tests)
        for s in suites
    ]
    return user_cache_path("huerto") / "tasks" / f"{_digest(_version(), repos, count, seed)}.jsonl"


def _version() -> str:
    """A digest of the code that shapes a task, so that no cached task outlives a change to it."""
    package = Path(__file__).parent.parent
    files = sorted(file for part in ("tasks", "suite") for file in (package / part).rglob("*.py"))
    return _digest([file.read_bytes() for file in files])


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
