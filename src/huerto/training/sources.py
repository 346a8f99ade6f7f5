"""Where batches come from: the policy's own rollouts, or demonstrations."""

import math
import random
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace

from huerto.agents.arena import Arena
from huerto.chat.template import Chat
from huerto.jobs import together
from huerto.learner.examples import imitate
from huerto.rewards.credit import has_signal
from huerto.tasks.wrappers import has_world
from huerto.training.batches import Batch, Curriculum, Played, Source
from huerto.training.demonstrations import Detours, demonstrate, demonstrate_by
from huerto.training.embargo import Embargo
from huerto.training.lessons import Lessons
from huerto.training.order import Steps, TaskOrder
from huerto.training.stream import first_finished
from huerto.types import Episode, Example, Policy, Task

# Trying again and finishing are soon learned, so most demonstrations spend their tokens on the fix alone.
_RETRY_SHARE = 0.35
_FINISH_SHARE = 0.35
_MAX_REFILLS = 3  # further draws of a step's number of tasks


@dataclass(frozen=True)
class Rollouts:
    """Groups of the policy's own episodes. A group's `forks` begin where its others were least sure."""

    name: str
    order: TaskOrder
    lessons: Lessons
    group_size: int
    forks: int = 0
    curriculum: Curriculum | None = None

    async def __call__(self, steps: Steps) -> AsyncGenerator[Batch]:
        order, lessons = self.order, self.lessons
        if self.curriculum:
            self.curriculum.resume(steps)
        # Most of the bound is slack, so that only the slowest groups outlive it.
        ahead = math.ceil(order.per_step * lessons.max_staleness / 4)
        stream = first_finished(self._play, order.places_left(steps), order.per_step, ahead)
        async with aclosing(stream):
            async for played in stream:
                for _ in range(_MAX_REFILLS * lessons.objective.refills):
                    taught = (has_signal(group) for each in played.values() for _, group in each.groups[-1:])
                    if sum(taught) < order.per_step:
                        played |= await anext(stream)
                yield self._batch(played)

    def _batch(self, played: dict[int, Played]) -> Batch:
        groups = [group for each in played.values() for group in each.groups]
        episodes = {number: group for number, (_, group) in enumerate(groups)}
        batch = self.lessons.batch(episodes, lambda number: groups[number][0]) if groups else Batch([], [])
        batch = replace(batch, places=tuple(played))
        if not self.curriculum:
            return batch
        return self.curriculum.finish(replace(batch, metrics={"groups": len(groups)}), played)

    async def _play(self, place: int) -> Played:
        task, label = self.order.task(place), f"{self.name}/{self.order.seed}/{place}"
        if self.curriculum:
            return await self.curriculum.play(task, place, label)
        return Played([(task, await self._group(task, label))])

    async def _group(self, task: Task, label: str) -> list[Episode]:
        arena, policy = self.lessons.arena, self.lessons.policy
        group = await arena.play(policy, task, self.group_size - self.forks, label)
        # Turns with the same history are one place to fork at.
        places = {
            tuple(turn.ids for turn in episode.turns[:at]): (-episode.turns[at].entropy, at, number)
            for number, episode in enumerate(group)
            for at in range(1, len(episode.turns))
        }
        best = sorted(places.values()) or [(0.0, 0, 0)]
        forks = (best[n % len(best)] for n in range(self.forks))
        return group + await together(
            arena.fork(policy, task, group[number], at, len(group) + n)
            for n, (_, at, number) in enumerate(forks)
        )


@dataclass(frozen=True)
class Demonstrations:
    name: str
    order: TaskOrder
    arena: Arena
    chat: Chat
    embargo: Embargo
    teacher: Policy | None = None
    detours: Detours | None = None

    async def __call__(self, steps: Steps) -> AsyncGenerator[Batch]:
        order = self.order
        async with aclosing(first_finished(self.at, order.places_left(steps), order.per_step)) as stream:
            async for parts in stream:
                yield Batch.joining(parts)

    async def at(self, place: int) -> Batch:
        task, label = self.order.task(place), f"{self.name}/{self.order.seed}/{place}"
        dice = random.Random(label)
        shown = await demonstrate_by(self.teacher, self.arena, task, label) if self.teacher else None
        wrong_tries = int(dice.random() < _RETRY_SHARE)
        shown = shown or await demonstrate(self.arena, self.chat, task, wrong_tries, label, self.detours)
        if shown is None:
            return Batch([], [])
        turns = shown.episode.turns
        is_whole = (
            dice.random() < _FINISH_SHARE
            or has_world(task)
            or task.spec.goal
            or not turns[-1].only_calls("finish")
        )
        right = [
            turn
            for number, turn in enumerate(turns[: None if is_whole else -1])
            if number not in shown.wrong_turns and self.embargo.allows(turn)
        ]
        return Batch([shown.episode], imitate(shown.episode.id, right, 1 / self.order.per_step))


def adding(source: Source, further: Callable[[int, float], Awaitable[list[Example]]]) -> Source:
    """With further examples in each batch, by the step's number and the batch's scale."""

    async def batches(steps: Steps) -> AsyncGenerator[Batch]:
        number = len(steps)
        async with aclosing(source(steps)) as stream:
            async for batch in stream:
                yield replace(batch, examples=batch.examples + await further(number, batch.scale))
                number += 1

    return batches
