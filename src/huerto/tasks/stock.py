"""What every kind of task is made from: the repositories, their tested functions, and the split of each."""

from __future__ import annotations

import hashlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

from huerto.suite import Project
from huerto.tasks.grading import cores
from huerto.tasks.schedule import interleaved
from huerto.tasks.splits import assign_splits, split_by_name
from huerto.tasks.targets import Target, find_targets
from huerto.types import Spec, Split, Task


@dataclass(frozen=True)
class Stock:
    projects: Sequence[Project]
    seed: int

    @cached_property
    def splits(self) -> dict[str, Split]:
        return assign_splits((target.repo, target.cluster, target.code) for target in self.functions)

    @cached_property
    def targets(self) -> list[Target]:
        """Those whose tests are quick, in the seed's order."""
        return interleaved([target for target in self.functions if target.is_quick], self.splits, self.seed)

    @cached_property
    def functions(self) -> list[Target]:
        return [target for project in self.projects for target in find_targets(project)]

    def split(self, cluster: str) -> Split:
        return self.splits.get(cluster) or split_by_name(cluster)

    def task(
        self,
        project: Project,
        cluster: str,
        kind: str,
        statement: str,
        spec: Spec,
        origin: str,
        key: object = None,
    ) -> Task:
        """`origin` is its lineage. Its id depends on `key`, or else on its patches."""
        folder, names = project.base.origin, Counter(each.base.origin.name for each in self.projects)
        label = folder.name if names[folder.name] == 1 else f"{folder.name}-{digest(str(folder))[:6]}"
        change = digest(*key) if isinstance(key, tuple) else digest(cluster, spec.patch, spec.solution)
        id = f"{label}.{cluster.rpartition('::')[2] or 'module'}.{kind}.{change[:10]}"
        return Task(id, statement, spec, self.split(cluster), cluster, kind, (origin,))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def tried[T](make: Callable[[T], Task | None], candidates: Iterable[T]) -> Iterator[Task]:
    """Several are tried at once, and the tasks come in the candidates' order."""
    pool, running = ThreadPoolExecutor(cores()), deque[Future[Task | None]]()
    try:
        for candidate in candidates:
            running.append(pool.submit(make, candidate))
            if len(running) > cores() and (task := running.popleft().result()):
                yield task
        yield from filter(None, (future.result() for future in running))
    finally:
        pool.shutdown(cancel_futures=True)
