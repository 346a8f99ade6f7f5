"""Tasks from repositories: the kinds take turns, and the result is cached."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from platformdirs import user_cache_path

from huerto.errors import InputError
from huerto.suite import Project
from huerto.tasks.files import read_tasks, write_tasks
from huerto.tasks.kinds import MAKERS
from huerto.tasks.kinds.history import head
from huerto.tasks.schedule import MAX_PER_FUNCTION
from huerto.tasks.stock import Stock, digest
from huerto.types import Task


def make_tasks(
    projects: Sequence[Project],
    *,
    kinds: Sequence[str] = ("bug",),
    count: int | None = None,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> list[Task]:
    """Up to `count` proved tasks, or all under the cap for each function.

    A smaller count gives the beginning of a larger one. `progress` gets the tasks made so far and a guess
    at their number in the end.
    """
    if count is not None and count < 1:
        raise InputError(f"The count is {count}. Ask for at least 1 task, or give no count to make all.")
    stock = Stock(list(dict.fromkeys(projects)), seed)
    cache = _cache_file(stock, kinds, count)
    try:
        tasks = read_tasks(cache)
    except InputError:
        tasks = []
        for task in islice(_in_turn([MAKERS[kind](stock) for kind in dict.fromkeys(kinds)]), count):
            tasks.append(task)
            if progress:
                likely = len(stock.targets) * (len(kinds) + MAX_PER_FUNCTION // 2 * ("bug" in kinds))
                progress(len(tasks), min(max(likely, len(tasks) + 1), count or 1 << 30))
        if tasks:
            with suppress(InputError):  # a cache that cannot be written only costs time
                write_tasks(cache, tasks)
    if progress:
        progress(len(tasks), len(tasks))
    return tasks


def _in_turn(sources: Sequence[Iterator[Task]]) -> Iterator[Task]:
    waiting, ids = deque(sources), set()
    while waiting:
        if task := next(source := waiting.popleft(), None):
            waiting.append(source)
            if task.id not in ids:
                ids.add(task.id)
                yield task


def _cache_file(stock: Stock, kinds: Sequence[str], count: int | None) -> Path:
    repos = [
        (str(p.base.origin), p.base.digest, p.suite.tests, p.site.interpreter, p.site.setup, head(p))
        for p in stock.projects
    ]
    key = digest(_version(), repos, tuple(kinds), count, stock.seed)
    return user_cache_path("huerto") / "tasks" / f"{key}.jsonl"


def _version() -> str:
    """A digest of the code that shapes a task, so that no cached task outlives a change to it."""
    package = Path(__file__).parent.parent
    files = sorted(file for part in ("tasks", "suite") for file in (package / part).rglob("*.py"))
    return digest([file.read_bytes() for file in files])
