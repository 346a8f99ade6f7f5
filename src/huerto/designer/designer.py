"""Has a cohort written, and finds what each design is worth by letting the Agent play it."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from huerto.agents.arena import Arena
from huerto.designer import briefs
from huerto.designer.design import Design
from huerto.designer.drafting import Commission, Writer
from huerto.designer.garden import Garden
from huerto.designer.pay import REFUSED, earned, regret_of
from huerto.errors import passing_over_faults
from huerto.jobs import together
from huerto.tasks.wrappers import Nest, wrapped
from huerto.types import Episode, Hint, Policy, Task
from huerto.worlds import WorldFault

_SPARE_TURNS = 2
_FIRST_SEED = 1000  # past those of `env check`


class Bed(Protocol):
    """One kind of thing that can be designed."""

    @property
    def skills(self) -> Sequence[str]: ...

    @property
    def plays(self) -> int:
        """At each visit to a design."""

    def commission(self, skill: str, ask: Callable[[str], str], dice: random.Random, near: str) -> Commission:
        """`ask` makes the request from a subject. `near` is the cluster that a brief is about."""

    def task(self, design: Design, seed: int) -> Task: ...


@dataclass(frozen=True)
class Brief:
    """A task that the rigger could not bring within the Agent's reach."""

    task: str
    cluster: str
    weakness: str


@dataclass(frozen=True)
class Visit:
    design: Design  # as it now stands
    task: Task
    episodes: list[Episode]  # without the hint
    hinted: Sequence[Episode] = ()  # never trained on


@dataclass(frozen=True)
class Designer:
    writer: Writer
    garden: Garden
    arena: Arena
    agent: Policy
    remembers: bool = True

    async def sow(
        self, bed: Bed, skill: str, numbers: range, label: str, brief: Brief | None = None
    ) -> tuple[list[Design], list[Episode]]:
        """A cohort's drafts, and the Designer's episodes. Half are about the brief's own function."""
        dice, is_small = random.Random(label), self.writer.is_small
        good, bad = self.garden.examples(skill, 1 if is_small else 2, dice) if self.remembers else ([], [])
        weakness, near = (brief.weakness, brief.cluster) if brief else ("", "")
        ask = briefs.Request(skill, is_small, [design.text for design in good], bad, weakness)
        origin = (f"designed in {label}", *(f"after {design.id}" for design in good))
        origin += (f"for {brief.task}: {weakness}",) if brief else ()
        orders = {n: bed.commission(skill, ask, dice, near * (n % 2)) for n in numbers}
        written = await together(
            self.writer.write(replace(order, lineage=(*origin, *order.lineage)), f"{skill}_{n}", label)
            for n, order in orders.items()
        )
        self.garden.add(designs := [design for drafts, _ in written for design in drafts])
        return designs, [episode for _, episode in written]

    def arena_for(self, design: Design) -> Arena:
        """With the turns that it needs."""
        turns = max(self.arena.harness.max_turns, 0 if design.bug else design.horizon + _SPARE_TURNS)
        return replace(self.arena, harness=replace(self.arena.harness, max_turns=turns))

    async def visit(self, bed: Bed, design: Design, label: str) -> Visit:
        """The first decides the Designer's pay. A hint is tried only where the Agent alone beats guessing."""
        first, arena = _FIRST_SEED + design.visits * bed.plays, self.arena_for(design)
        tasks, label = [bed.task(design, first + n) for n in range(bed.plays)], f"{label}/{design.id}"

        async def play(nest: Nest) -> list[Episode]:
            jobs = (arena.play(self.agent, wrapped(t, nest), 1, f"{label}/{n}") for n, t in enumerate(tasks))
            return [replace(episode, group=label) for [episode] in await together(jobs)]

        plain, hinted, rate = list[Episode](), list[Episode](), None
        with passing_over_faults():
            try:
                plain = await play(())
                for task, episode in zip(tasks, plain, strict=True):
                    if episode.success is None and not design.bug:  # a replay shows whose fault it was
                        await arena.win(task, tuple(turn.calls for turn in episode.turns))
            except WorldFault as fault:
                design = replace(
                    design, problem=str(fault), reward=design.reward if design.visits else REFUSED
                )
        if lost := [e.score.reason for e in plain if e.score and e.success is None]:
            design = replace(design, problem=design.problem or lost[0])
        # Left out, the episodes that were not scored could flatter the rest.
        if plain and None not in (outcomes := [episode.success for episode in plain]):
            rate = (wins := outcomes.count(True)) / len(plain)
            if not design.visits:
                hinted = await play((Hint(design.hint),)) if design.hint and rate > design.chance else []
                regret = regret_of(plain, hinted, design.hint) if hinted else None
                reward = earned(wins, len(plain), design.chance, regret or 0)
                design = replace(design, win_rate=rate, regret=regret, reward=reward)
        self.garden.add([design := replace(design, visits=design.visits + 1, last_rate=rate)])
        return Visit(design, tasks[0], plain, hinted)
