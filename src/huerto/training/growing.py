"""One curriculum of real, rigged and designed tasks, in which the Designer is paid too."""

from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean

from huerto.designer.design import Design
from huerto.designer.designer import Bed, Brief, Designer, Visit
from huerto.designer.garden import VISITS, design_data, design_from
from huerto.errors import passing_over_faults
from huerto.jobs import together
from huerto.learner.examples import reinforce
from huerto.rewards.credit import over
from huerto.training.batches import Batch, Played
from huerto.training.lessons import Lessons
from huerto.training.order import Steps
from huerto.training.rigging import Rigging
from huerto.training.shares import REAL, Shares, Spent, lesson_of, tokens_of
from huerto.types import Episode, Example, Task

RIGGED, WORLDS, BUGS = "rigged", "worlds", "bugs"

_REVISITED = 2  # of the pool, at each visit to a bed
_BRIEFS = 8


@dataclass(frozen=True)
class _Result:
    spent: Spent
    designs: Sequence[Design] = ()  # the records that changed
    drafts: Sequence[Episode] = ()  # the Designer's
    paid: Sequence[Design] = ()


@dataclass
class Growing:
    designer: Designer
    beds: Mapping[str, Bed]
    lessons: Lessons
    rigging: Rigging | None
    shares: Shares
    group_size: int
    cohort: int
    real_every: int  # places, so that real tasks are in every few updates
    recall: Callable[[str], Episode] | None  # a stored episode. None if the Designer is frozen
    _results: dict[int, _Result] = field(default_factory=dict)  # by place, until their step
    _running: Counter[str] = field(default_factory=Counter)
    _unpaid: dict[str, list[str]] = field(default_factory=dict)  # each bed's last cohort
    _sown: Counter[str] = field(default_factory=Counter)
    _briefs: deque[Brief] = field(default_factory=lambda: deque(maxlen=_BRIEFS))

    def resume(self, steps: Steps) -> None:
        garden = self.designer.garden
        if self.rigging:
            self.rigging.resume(steps)
        for step in steps:
            garden.add(map(design_from, step["designs"]))
            self._briefs.extend(Brief(**brief) for brief in step["briefs"])
            for spent in step["spent"]:
                self._record(Spent(**spent))
        for name, bed in self.beds.items():
            unpaid = (d for d in garden.designs.values() if d.skill in bed.skills and not d.is_paid)
            self._unpaid[name] = [design.id for design in unpaid]
        for file in garden.folder.glob("*_*.py"):  # of a step that was cut short
            if file.stem not in garden.designs:
                file.unlink()

    async def play(self, task: Task, place: int, label: str) -> Played:
        # A bed waits for an update between its visits.
        free = [name for name in self.shares.sources if not (name in self.beds and self._running[name])]
        source = self.shares.next(free, self._running) if place % self.real_every else REAL
        self._running[source] += 1
        if source in self.beds:
            played, self._results[place] = await self._tend(source, place, label)
            return played
        if source == RIGGED and self.rigging:
            played = await self.rigging.play(task, place, label)
        else:
            group = await self.lessons.arena.play(self.lessons.policy, task, self.group_size, label)
            played = Played([(task, group)])
        self._results[place] = _Result(_spent(source, played))
        return played

    def finish(self, batch: Batch, played: Mapping[int, Played]) -> Batch:
        """Episodes that a model's program scored are kept from the monitors, which can bar a promotion."""
        results, garden = [self._results.pop(place) for place in played], self.designer.garden
        for result in results:
            self._running[result.spent.source] -= 1
            self._record(result.spent)
        self._briefs.extend(briefs := [brief for each in played.values() for brief in each.briefs])
        designed = {
            episode.id
            for each in played.values()
            for task, group in each.groups
            for episode in group
            if task.cluster in garden.designs
        }
        batch = self.rigging.finish(batch, played) if self.rigging else batch
        asides = [*(e for e in batch.episodes if e.id in designed), *(e for r in results for e in r.drafts)]
        metrics = {
            "failures": [e.score.reason for e in asides if e.score and e.success is None],
            "spent": [asdict(result.spent) for result in results],
            "designs": [design_data(design) for result in results for design in result.designs],
            "briefs": list(map(asdict, briefs)),
        }
        return replace(
            batch,
            episodes=[e for e in batch.episodes if e.id not in designed],
            asides=asides,
            examples=batch.examples + [row for r in results for row in self._pay(r.paid, batch.episodes)],
            metrics={**batch.metrics, **metrics},
        )

    def _record(self, spent: Spent) -> None:
        self.shares.record(spent)
        self._sown[spent.source] += 1

    async def _tend(self, name: str, place: int, label: str) -> tuple[Played, _Result]:
        """The Agent tries the last cohort and some of the pool, while the Designer writes the next."""
        designer, bed, garden, sown = self.designer, self.beds[name], self.designer.garden, self._sown[name]
        last, pool = [garden.designs[id] for id in self._unpaid[name]], garden.pool(bed.skills)
        again = [design for design in pool if design.last_rate][:_REVISITED]
        hard = [design for design in pool if not design.last_rate][-1:] if self.rigging else []
        brief = self._briefs[-1 - sown % len(self._briefs)] if self._briefs else None
        numbers = range(place * self.cohort, (place + 1) * self.cohort)
        designs, drafts, visits, rigged = list[Design](), list[Episode](), list[Visit](), list[Played]()

        async def sow() -> None:
            skill = bed.skills[sown % len(bed.skills)]
            designs[:], drafts[:] = await designer.sow(bed, skill, numbers, label, brief)

        async def visit() -> None:
            visits[:] = await together(designer.visit(bed, d, label) for d in last + again if not d.refusal)

        async def rig() -> None:
            for design in hard:
                assert self.rigging
                roomy = replace(
                    self.rigging, rigger=replace(self.rigging.rigger, arena=designer.arena_for(design))
                )
                with passing_over_faults():
                    rigged.append(await roomy.play(bed.task(design, 0), place, f"{label}/rigged"))
                garden.add([replace(design, visits=VISITS)])

        if self.lessons.max_staleness:  # the Agent's episodes would expire while the Designer writes
            await sow()
            await together([visit(), rig()])
        else:
            await together([sow(), visit(), rig()])
        garden.add(paid := [replace(garden.designs[design.id], is_paid=True) for design in last])
        self._unpaid[name] = [design.id for design in designs]
        played = Played(
            [
                *((v.task, v.episodes) for v in visits if v.episodes),
                *(group for each in rigged for group in each.groups),
            ],
            {id: nest for each in rigged for id, nest in each.rigged.items()},
            [*(e for v in visits for e in v.hinted), *(e for each in rigged for e in each.passed_over)],
        )
        changed = [garden.designs[design.id] for design in (*last, *again, *hard, *designs)]
        # Wins that guessing explains teach nothing, and nor does a cohort with nothing to play.
        lessons = tuple(lesson_of(v.episodes) * ((v.design.last_rate or 0) > v.design.chance) for v in visits)
        spent = replace(_spent(name, played, drafts), lessons=lessons or (0.0,))
        return played, _Result(spent, changed, drafts, paid)

    def _pay(self, cohort: Sequence[Design], beside: Sequence[Episode]) -> list[Example]:
        """Each draft against its cohort, which is of one skill. The loss corrects for the updates since."""
        rewards = {(d.episode, d.turn): d.reward for d in cohort if d.reward is not None}
        if not (self.recall and rewards):
            return []
        mean, episodes = fmean(rewards.values()), [self.recall(id) for id in dict(rewards.keys())]
        weights = self.lessons.objective.weights([*episodes, *beside], [*episodes, *beside])
        examples = []
        for episode in episodes:
            gains = [
                over(rewards.get((episode.id, n), mean), mean) * self.lessons.embargo.allows(turn)
                for n, turn in enumerate(episode.turns)
            ]
            # Most tokens of a bad draft are right, and pushing them down breaks a small model's Python.
            gains = [max(gain, 0) for gain in gains] if self.designer.writer.is_small else gains
            examples += reinforce(episode, gains, weights[episode.id])
        return examples


def _spent(source: str, played: Played, drafts: Sequence[Episode] = ()) -> Spent:
    groups = [group for _, group in played.groups]
    episodes = [episode for group in groups for episode in group]
    tokens = max(tokens_of([*episodes, *played.passed_over, *drafts]), 1)
    lessons = tuple(map(lesson_of, groups))
    return Spent(source, tokens, lessons, sum(len(episode.turns) for episode in episodes), len(episodes))
