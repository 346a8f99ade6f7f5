"""Where a step's batch comes from. A batch is a function of its number, so a resumed run skips none."""

import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from huerto.agents.arena import Arena, together
from huerto.chat.template import Chat
from huerto.envs.fixes import reference_fixes
from huerto.learner.examples import imitate, reinforce
from huerto.policies.local import LocalPolicy
from huerto.rewards import advantages
from huerto.training.demonstrations import correct, demonstrate, habits
from huerto.training.embargo import Embargo
from huerto.types import Episode, Example, Task

# Trying again and finishing are soon learned, so most demonstrations spend their tokens on the fix alone.
_RETRY_SHARE = 0.35
_FINISH_SHARE = 0.35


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
        return [
            (place, self.tasks[_shuffled(size, self.seed, place // size)[place % size]]) for place in places
        ]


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

    async def __call__(self, step: int) -> Batch:
        drawn = self.order.at(step)
        groups = await together(
            self.arena.play(self.policy, task, self.group_size, f"{self.name}/{self.order.seed}/{place}")
            for place, task in drawn
        )
        examples = [self._examples(task, group) for (_, task), group in zip(drawn, groups, strict=True)]
        return Batch(list(chain(*groups)), list(chain(*examples)), sum(not some for some in examples))

    def _examples(self, task: Task, group: Sequence[Episode]) -> list[Example]:
        weight = 1 / (self.order.per_step * self.group_size)
        gains = advantages(group)
        fixes = list(reference_fixes(self.arena.env(task).desk.workspace)) if self.corrections else []
        examples: list[Example] = []
        for episode in (episode for episode in group if episode.id in gains):
            closed = self.embargo.turns(episode)
            sure = {n for n, turn in enumerate(episode.turns) if sum(turn.logprobs) > self.certain}
            kept = [0.0 if n in closed | sure else gain for n, gain in enumerate(gains[episode.id])]
            examples += reinforce(episode, kept, weight)
            if right := correct(episode, fixes, self.policy.chat):
                examples += imitate(episode.id, right, weight * self.corrections / len(right))
        if self.corrections:
            examples += imitate(group[0].id, habits(group[0]), weight * self.corrections)
        return examples


def demonstrations(name: str, order: TaskOrder, arena: Arena, chat: Chat) -> Source:
    async def teach(place: int, task: Task) -> Batch:
        label = f"{name}/{order.seed}/{place}"
        dice = random.Random(label)
        shown = await demonstrate(arena, chat, task, int(dice.random() < _RETRY_SHARE), label)
        if shown is None:
            return Batch([], [])
        turns = shown.episode.turns[: None if dice.random() < _FINISH_SHARE else -1]
        right = [turn for number, turn in enumerate(turns) if number not in shown.wrong_turns]
        return Batch([shown.episode], imitate(shown.episode.id, right, 1 / order.per_step))

    async def batch(step: int) -> Batch:
        parts = await together(teach(place, task) for place, task in order.at(step))
        return Batch(
            [e for part in parts for e in part.episodes], [e for part in parts for e in part.examples]
        )

    return batch
