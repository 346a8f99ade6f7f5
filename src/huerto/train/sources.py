"""Where a step's batch comes from. A batch is a function of its number, so a resumed run skips none."""

import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from huerto.agent.arena import Arena, together
from huerto.chat.template import Chat
from huerto.learner.examples import advantages, imitate, reinforce
from huerto.train.demonstrations import demonstrate
from huerto.train.embargo import Embargo
from huerto.types import Episode, Example, Policy, Task

# Trying again and finishing are soon learned, so most demonstrations spend their tokens on the fix alone.
_RETRY_SHARE = 0.35
_FINISH_SHARE = 0.25


@dataclass(frozen=True)
class Batch:
    episodes: list[Episode]
    examples: list[Example]
    skipped_groups: int = 0  # that had no signal


Source = Callable[[int], Awaitable[Batch]]


@dataclass(frozen=True)
class TaskOrder:
    """Every task once in each pass, and each pass in a new order."""

    tasks: Sequence[Task]
    seed: int
    per_step: int
    start: int = 0  # how many were drawn by earlier stages

    def at(self, step: int) -> list[tuple[int, Task]]:
        """A step's tasks, each with its place in the whole order."""
        first, size = self.start + step * self.per_step, len(self.tasks)
        places = range(first, first + self.per_step)
        return [(place, self.tasks[_shuffled(size, self.seed, place // size)[place % size]]) for place in places]


@lru_cache(maxsize=2)
def _shuffled(size: int, seed: int, epoch: int) -> list[int]:
    return random.Random(f"{seed}/{epoch}").sample(range(size), size)


def rollouts(name: str, order: TaskOrder, arena: Arena, policy: Policy, group_size: int, embargo: Embargo) -> Source:
    async def batch(step: int) -> Batch:
        groups = await together(
            arena.play(policy, task, group_size, f"{name}/{order.seed}/{place}") for place, task in order.at(step)
        )
        episodes = [episode for group in groups for episode in group]
        return Batch(episodes, reinforce(groups, embargo.turns), sum(not advantages(group) for group in groups))

    return batch


def demonstrations(name: str, order: TaskOrder, arena: Arena, chat: Chat) -> Source:
    async def teach(place: int, task: Task) -> Batch:
        label = f"{name}/{order.seed}/{place}"
        dice = random.Random(label)
        batch = Batch([], [])
        for wrong_tries in [0, dice.choice([1, 1, 2])] if dice.random() < _RETRY_SHARE else [0]:
            if shown := await demonstrate(arena, chat, task, wrong_tries, f"{label}/{wrong_tries}"):
                finish = {len(shown.episode.turns) - 1} if dice.random() >= _FINISH_SHARE else set()
                batch.episodes.append(shown.episode)
                batch.examples.extend(imitate(shown.episode, 1 / order.per_step, shown.wrong_turns | finish))
        return batch

    async def batch(step: int) -> Batch:
        parts = await together(teach(place, task) for place, task in order.at(step))
        return Batch([e for part in parts for e in part.episodes], [e for part in parts for e in part.examples])

    return batch
