"""Which mutant to try next: functions take turns, and the rarest kind of bug goes first."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from huerto.tasks.mutate import Mutation
from huerto.tasks.splits import draw
from huerto.tasks.targets import Target
from huerto.types import Split

MAX_PER_FUNCTION = 10
MAX_PER_KIND = 3  # in one function, or wrong names would outnumber all the rest
MAX_MISSES = 12  # mutants of one function that make no task
HANG_MISSES = 6  # a mutant that hangs costs a whole time limit
NEGATION_SLACK = 2  # how far added `not`s may outnumber dropped ones, and the reverse


@dataclass
class _Progress:
    untried: list[Mutation]
    kept: Counter[str] = field(default_factory=Counter)
    misses: int = 0


class Schedule:
    """Its choices depend only on the seed and on the order of the calls."""

    def __init__(self, targets: Sequence[Target], seed: int) -> None:
        self._waiting = deque(targets)
        self._progress = {
            t: _Progress(sorted(t.candidates, key=lambda m: draw(seed, t.cluster, m))) for t in targets
        }
        self._kinds: Counter[str] = Counter()  # kept, or being tried
        self._added_nots = 0  # less the dropped ones

    def take(self) -> tuple[Target, Mutation] | None:
        """The next mutant. Its function waits for `record` before it has another turn."""
        while self._waiting:
            target = self._waiting.popleft()
            progress = self._progress[target]
            if allowed := self._allowed(progress):
                mutation = min(allowed, key=lambda m: (progress.kept[m.kind], self._kinds[m.kind]))
                progress.untried.remove(mutation)
                self._count(mutation, 1)
                return target, mutation
            del self._progress[target]
        return None

    def record(self, target: Target, mutation: Mutation, *, kept: bool, hung: bool) -> None:
        progress = self._progress[target]
        if kept:
            progress.kept[mutation.kind] += 1
            self._waiting.append(target)
        else:
            self._count(mutation, -1)
            progress.misses += HANG_MISSES if hung else 1
            self._waiting.appendleft(target)

    def _allowed(self, progress: _Progress) -> list[Mutation]:
        if progress.kept.total() >= MAX_PER_FUNCTION or progress.misses >= MAX_MISSES:
            return []
        return [
            mutation
            for mutation in progress.untried
            if progress.kept[mutation.kind] < MAX_PER_KIND
            and self._added_nots * _added_nots(mutation) < NEGATION_SLACK
        ]

    def _count(self, mutation: Mutation, change: int) -> None:
        self._kinds[mutation.kind] += change
        self._added_nots += change * _added_nots(mutation)


def _added_nots(mutation: Mutation) -> int:
    if mutation.kind != "negation":
        return 0
    return 1 if len(mutation.new_line) > len(mutation.old_line) else -1


def interleaved(targets: Sequence[Target], splits: Mapping[str, Split], seed: int) -> list[Target]:
    """A shuffle in which even a short beginning has each repository and split, in proportion."""
    strata: dict[tuple[object, Split], list[Target]] = defaultdict(list)
    for target in sorted(targets, key=lambda t: draw(seed, t.cluster)):
        strata[target.suite.base.origin, splits[target.cluster]].append(target)
    places = {t: (at / len(same), -len(same)) for same in strata.values() for at, t in enumerate(same)}
    return sorted(places, key=places.__getitem__)
