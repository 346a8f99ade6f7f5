"""Episodes of seeded random ids. They need no sandbox, no tokenizer and no network."""

import asyncio
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

from huerto.learner.examples import reinforce
from huerto.rewards.tries import advantages
from huerto.types import Episode, Message, Sampling, Score
from versus.work import Batches, Player, Sampler

_FIRST_ID = 32  # special tokens come before it


def random_ids(seed: object, size: int, vocab_size: int) -> tuple[int, ...]:
    return tuple(random.Random(str(seed)).choices(range(_FIRST_ID, vocab_size), k=size))


@dataclass(frozen=True)
class Script:
    """A tool's output depends on the episode's history, so distinct episodes share only their prompt.

    It is longer after a turn that ends early, so contexts grow alike whatever is sampled.
    """

    groups: int
    group_size: int
    prompt_tokens: int
    turns: int
    turn_tokens: int
    output_tokens: int

    @property
    def sampling(self) -> Sampling:
        return Sampling(max_tokens=self.turn_tokens)

    @contextmanager
    def for_huerto(self, model: Any) -> Iterator[tuple[Any, Batches]]:
        from huerto.engine.engine import Engine  # only a side's own process imports torch

        engine = Engine(model)
        yield engine, self._batches(engine, model.config.vocab_size)

    @contextmanager
    def for_trl(self, sampler: Sampler, trainer: Any) -> Iterator[Player]:
        yield partial(self._group, sampler, trainer.model.config.vocab_size)

    async def play(self, sampler: Sampler, vocab_size: int, step: int) -> list[list[Episode]]:
        places = range(step * self.groups, (step + 1) * self.groups)
        return await asyncio.gather(*(self._group(sampler, vocab_size, place) for place in places))

    async def _batches(self, sampler: Sampler, vocab_size: int) -> Batches:
        for step in count():
            groups = await self.play(sampler, vocab_size, step)
            gains = {id: gain for group in groups for id, gain in advantages(group).items()}
            episodes = [episode for group in groups for episode in group]
            yield episodes, [row for e in episodes for row in reinforce(e, gains[e.id], 1 / len(episodes))]

    async def _group(self, sampler: Sampler, vocab_size: int, place: int) -> list[Episode]:
        prompt = random_ids(f"{self}/{place}", self.prompt_tokens, vocab_size)

        async def episode(id: str) -> Episode:
            context, messages, seeds, history = prompt, [], random.Random(id), place
            with sampler.seat():
                for _ in range(self.turns):
                    turn = await sampler.sample(context, replace(self.sampling, seed=seeds.getrandbits(63)))
                    messages.append(Message("assistant", "", turn=turn))
                    history = hash((history, turn.ids))  # of whole numbers, so the same in every process
                    size = self.output_tokens + self.turn_tokens - len(turn.ids)
                    context += turn.ids + random_ids(history, size, vocab_size)
            reward = random.Random(history).random()
            return Episode(
                id, str(place), "", tuple(messages), score=Score(reward > 0.5, {"outcome": reward})
            )

        return await asyncio.gather(*(episode(f"{place}/{n}") for n in range(self.group_size)))
