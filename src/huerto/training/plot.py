"""Puts the parts of `--grow` together, from the settings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from huerto.agents.arena import Arena
from huerto.designer.bugs import Bugs
from huerto.designer.corpus import Corpus, Document
from huerto.designer.designer import Bed, Designer
from huerto.designer.drafting import Writer
from huerto.designer.garden import Garden, design_from
from huerto.designer.harvest import Harvest
from huerto.designer.programs import Programs
from huerto.sandbox.scratch import scratch
from huerto.settings import TrainSettings
from huerto.store.run import Run
from huerto.training.embargo import Embargo
from huerto.training.growing import BUGS, RIGGED, WORLDS, Growing
from huerto.training.lessons import Lessons
from huerto.training.order import Steps
from huerto.training.priming import Priming
from huerto.training.report import Grown
from huerto.training.rigging import Rigging
from huerto.training.shares import REAL, Shares
from huerto.training.sources import Demonstrations
from huerto.types import Policy, Task
from huerto.worlds import Worlds

_PARTS = 4  # of a run, in which its horizon is reported


@dataclass(frozen=True)
class Plot:
    """Where a run's designs go, and what the user named for them."""

    run: Run
    corpus: Corpus | None = None
    frozen: Writer | None = None

    def garden(self) -> Garden:
        return Garden((self.run.path / "garden").resolve())

    def harvest(self, steps: Steps) -> Grown:
        """Also writes the garden's index."""
        garden, tokens = self.garden(), Counter[str]()
        for step in steps:
            garden.add(map(design_from, step["designs"]))
            for spent in step["spent"]:
                tokens[spent["source"]] += spent["tokens"]
        garden.write()
        cuts = pairwise(sorted({len(steps) * n // _PARTS for n in range(_PARTS + 1)}))
        parts = [[spent for step in steps[start:stop] for spent in step["spent"]] for start, stop in cuts]
        return Grown(
            **vars(Harvest.of(garden.designs.values(), str(garden.folder))),
            shares={source: count / tokens.total() for source, count in tokens.items()},
            turns=[
                sum(s["turns"] for s in part) / max(sum(s["episodes"] for s in part), 1) for part in parts
            ],
        )


@dataclass(frozen=True)
class Nursery:
    settings: TrainSettings
    plot: Plot
    arena: Arena
    policy: Policy
    tasks: Sequence[Task]
    texts: Sequence[str]  # the corpus, unless one is named
    embargo: Embargo

    def curriculum(self, lessons: Lessons, rigging: Rigging | None) -> Growing:
        s, garden = self.settings, self.plot.garden()
        beds: dict[str, Bed] = {WORLDS: self._programs(garden)}
        beds |= {BUGS: bugs} if (bugs := self._bugs(garden)) else {}
        return Growing(
            Designer(self._writer, garden, self.arena, self.policy, s.memory),
            beds,
            lessons,
            rigging,
            Shares([REAL, *beds, *[RIGGED] * bool(rigging)], s.real_share),
            s.group_size,
            s.cohort,
            max(s.tasks_per_step, 2),
            None if self.plot.frozen else self.plot.run.episode,
        )

    def priming(self, real: Demonstrations) -> Priming:
        garden = Garden(scratch().new_folder("primer-"))
        return Priming(self._writer, self._programs(garden), self._bugs(garden), real)

    @cached_property
    def _writer(self) -> Writer:
        return self.plot.frozen or Writer.of(self.policy, self.arena.harness, self.settings.mends)

    def _programs(self, garden: Garden) -> Programs:
        corpus = self.plot.corpus
        if self.settings.corpus is None:
            corpus = Corpus.of([Document(text.split("\n")[0][:80].lstrip("# "), text) for text in self.texts])
        worlds = Worlds.of(self.arena.projects)
        return Programs(
            garden, worlds, corpus, self._writer.is_small, lambda text: not self.embargo.is_in(text)
        )

    def _bugs(self, garden: Garden) -> Bugs | None:
        bugs = Bugs(garden, self.arena, self.tasks, self._writer.is_small)
        return bugs if bugs.targets else None
