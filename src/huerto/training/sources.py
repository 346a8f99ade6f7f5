"""Where batches come from. A source is told of the steps so far, so a resumed run skips no task."""

import math
import random
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, count
from typing import Any

from huerto.agents.arena import Arena
from huerto.chat.template import Chat
from huerto.learner.examples import imitate, reinforce
from huerto.policies.local import LocalPolicy
from huerto.rewards import advantages
from huerto.training.demonstrations import correct, demonstrate, demonstrate_by, habits
from huerto.training.embargo import Embargo
from huerto.training.stream import first_finished
from huerto.types import Episode, Example, Policy, Task, Turn

# Trying again and finishing are soon learned, so most demonstrations spend their tokens on the fix alone.
_RETRY_SHARE = 0.35
_FINISH_SHARE = 0.35


@dataclass(frozen=True)
class Batch:
    episodes: list[Episode]
    examples: list[Example]
    places: tuple[int, ...] = ()  # of its tasks, in their order
    skipped_groups: int = 0  # that had no signal
    expired_turns: int = 0  # that had an advantage, but were too stale to learn from

    @classmethod
    def joining(cls, parts: Mapping[int, "Batch"]) -> "Batch":
        return cls(
            list(chain(*(part.episodes for part in parts.values()))),
            list(chain(*(part.examples for part in parts.values()))),
            tuple(parts),
            sum(part.skipped_groups for part in parts.values()),
            sum(part.expired_turns for part in parts.values()),
        )


Steps = Sequence[Mapping[str, Any]]
Source = Callable[[Steps], AsyncGenerator[Batch]]


@dataclass(frozen=True)
class TaskOrder:
    """Every task once in each pass, and each pass in a new order."""

    tasks: Sequence[Task]
    seed: int
    per_step: int
    start: int = 0  # how many were drawn by earlier stages

    def at(self, step: int) -> list[tuple[int, Task]]:
        """A step's tasks, each with its place in the whole order."""
        first = self.start + step * self.per_step
        return [(place, self.task(place)) for place in range(first, first + self.per_step)]

    def task(self, place: int) -> Task:
        size = len(self.tasks)
        return self.tasks[_shuffled(size, self.seed, place // size)[place % size]]

    def places_left(self, steps: Steps) -> Iterator[int]:
        """A step that does not name its places took them in order."""
        used = {place for n, step in enumerate(steps) for place in step.get("places") or dict(self.at(n))}
        return (place for place in count(self.start) if place not in used)


@lru_cache(maxsize=2)
def _shuffled(size: int, seed: int, epoch: int) -> list[int]:
    return random.Random(f"{seed}/{epoch}").sample(range(size), size)


@dataclass(frozen=True)
class Rollouts:
    """Groups of the policy's own episodes."""

    name: str
    order: TaskOrder
    arena: Arena
    policy: LocalPolicy
    group_size: int
    embargo: Embargo
    corrections: float  # the weight of the reference fix, where a try was wrong
    # A turn whose log-probability is above this has next to no gradient. Most are a closing `finish()`.
    certain: float = -0.003
    max_staleness: int = 0  # in updates

    async def __call__(self, steps: Steps) -> AsyncGenerator[Batch]:
        order = self.order
        # Most of the bound is slack, so that only the slowest groups outlive it.
        ahead = math.ceil(order.per_step * self.max_staleness / 4)
        stream = first_finished(self._play, order.places_left(steps), order.per_step, ahead)
        async with aclosing(stream):
            async for groups in stream:
                yield Batch.joining({p: self._credit(order.task(p), group) for p, group in groups.items()})

    async def _play(self, place: int) -> list[Episode]:
        label = f"{self.name}/{self.order.seed}/{place}"
        return await self.arena.play(self.policy, self.order.task(place), self.group_size, label)

    def _has_expired(self, turn: Turn) -> bool:
        oldest = self.policy.engine.model.version - self.max_staleness
        return any(version < oldest for version in turn.versions)

    def _credit(self, task: Task, group: list[Episode]) -> Batch:
        weight = 1 / (self.order.per_step * self.group_size)
        gains = advantages(group)
        # A fix that rests on a user's answer would teach the policy to make the answer up.
        fixes = self.arena.fixes(task) if self.corrections and not task.spec.fact else []
        examples: list[Example] = []
        expired = 0
        for episode in (episode for episode in group if episode.id in gains):
            closed = {n for n, turn in enumerate(episode.turns) if not self.embargo.allows(turn)}
            sure = {n for n, turn in enumerate(episode.turns) if sum(turn.logprobs) > self.certain}
            kept = [0.0 if n in closed | sure else gain for n, gain in enumerate(gains[episode.id])]
            for n, turn in enumerate(episode.turns):
                if kept[n] and self._has_expired(turn):
                    kept[n], expired = 0.0, expired + 1
            examples += reinforce(episode, kept, weight)
            if right := correct(episode, fixes, self.policy.chat):
                examples += imitate(episode.id, right, weight * self.corrections / len(right))
        if self.corrections:
            examples += imitate(
                group[0].id, list(filter(self.embargo.allows, habits(group[0]))), weight * self.corrections
            )
        return Batch(group, examples, skipped_groups=not examples, expired_turns=expired)


def demonstrations(
    name: str, order: TaskOrder, arena: Arena, chat: Chat, embargo: Embargo, teacher: Policy | None = None
) -> Source:
    async def teach(place: int) -> Batch:
        task, label = order.task(place), f"{name}/{order.seed}/{place}"
        dice = random.Random(label)
        shown = await demonstrate_by(teacher, arena, task, label) if teacher else None
        shown = shown or await demonstrate(arena, chat, task, int(dice.random() < _RETRY_SHARE), label)
        if shown is None:
            return Batch([], [])
        turns = shown.episode.turns[: None if dice.random() < _FINISH_SHARE or task.spec.goal else -1]
        right = [
            turn
            for number, turn in enumerate(turns)
            if number not in shown.wrong_turns and embargo.allows(turn)
        ]
        return Batch([shown.episode], imitate(shown.episode.id, right, 1 / order.per_step))

    async def batches(steps: Steps) -> AsyncGenerator[Batch]:
        async with aclosing(first_finished(teach, order.places_left(steps), order.per_step)) as stream:
            async for parts in stream:
                yield Batch.joining(parts)

    return batches
