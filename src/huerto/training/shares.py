"""Shares a run's work among its sources of tasks, by how much each is teaching."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from operator import eq

from huerto.types import Episode

REAL = "real"

_KEPT = 0.9  # of a source's record, at each new group
_LEAST = 0.05  # so that a source which taught nothing is tried again


@dataclass(frozen=True)
class Spent:
    """By one visit to a source."""

    source: str
    tokens: int
    lessons: tuple[float, ...]  # of each group
    turns: int  # of all its episodes
    episodes: int


@dataclass
class Shares:
    """The source whose tokens are furthest behind its share is next."""

    sources: Sequence[str]
    floor: float  # for real tasks
    _teaching: dict[str, float] = field(default_factory=lambda: defaultdict(lambda: 0.5))
    _clocks: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    _last_tokens: dict[str, int] = field(default_factory=lambda: defaultdict(lambda: 1))

    @property
    def wanted(self) -> dict[str, float]:
        weights = {source: self._teaching[source] + _LEAST for source in self.sources}
        rest = (1 - self.floor) / sum(weights.values())
        return {source: self.floor * (source == REAL) + rest * weight for source, weight in weights.items()}

    def next(self, among: Collection[str], running: Mapping[str, int]) -> str:
        wanted = self.wanted
        return min(
            among, key=lambda s: self._clocks[s] + running.get(s, 0) * self._last_tokens[s] / wanted[s]
        )

    def record(self, spent: Spent) -> None:
        source = spent.source
        self._clocks[source] += spent.tokens / self.wanted[source]
        self._last_tokens[source] = spent.tokens
        for lesson in spent.lessons:
            self._teaching[source] += (1 - _KEPT) * (lesson - self._teaching[source])


def lesson_of(group: Sequence[Episode]) -> float:
    """The chance that two of its episodes end differently, doubled: 1 on average at a win rate of a half."""
    scored = [episode.success for episode in group if episode.success is not None]
    wins, count = sum(scored), len(scored)
    return 4 * wins * (count - wins) / max(count * (count - 1), 1)


def tokens_of(episodes: Iterable[Episode]) -> int:
    """In their tree. Tokens stand for time, since jobs overlap and a clock cannot tell them apart."""
    paths = sorted({(), *(turn.context + turn.ids for episode in episodes for turn in episode.turns)})
    shared = (takewhile(bool, map(eq, before, path)) for before, path in pairwise(paths))
    return sum(map(len, paths)) - sum(map(sum, shared))
