"""A `rollout_func` that plays huerto's episodes with the trainer's own generation.

TRL's tool loop refuses a chat template without tool calls, has one token limit for a whole episode, and
cannot answer a turn that calls nothing. This keeps its schedule: for each turn, one batched generation over
the episodes that are still going, and then all their tools at once.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from huerto.types import Episode, Sampling, Turn
from versus.arithmetic import tokens_of


@dataclass
class TrainerSampler:
    """Generates once every seated episode has asked. The trainer's configuration sets the sampling."""

    trainer: Any
    seats: int = 0
    waiting: list[tuple[tuple[int, ...], asyncio.Future[list[int]]]] = field(default_factory=list)

    async def sample(self, context: Sequence[int], sampling: Sampling) -> Turn:
        context = tuple(context)
        loop = asyncio.get_running_loop()
        reply: asyncio.Future[list[int]] = loop.create_future()
        self.waiting.append((context, reply))
        loop.call_soon(self._generate)
        ids = tuple(await reply)
        cut_off = ids[-1] not in self.trainer.eos_token_ids
        return Turn("", (), cut_off, context, ids, sampling=sampling)

    @contextmanager
    def seat(self) -> Iterator[None]:
        self.seats += 1
        try:
            yield
        finally:
            self.seats -= 1
            asyncio.get_running_loop().call_soon(self._generate)

    def _generate(self) -> None:
        if not self.waiting or len(self.waiting) < self.seats:
            return
        # Tools finish in any order, and the batch must not depend on it.
        batch, self.waiting = sorted(self.waiting, key=lambda asked: asked[0]), []
        try:
            contexts = [list(context) for context, _ in batch]
            replies = self.trainer._generate_single_turn(contexts, None, num_generations=1)[0]
            # Continuous batching only logs its failures. A HuertoError would pass as an unscored episode.
            if len(replies) != len(batch) or not all(replies):
                raise RuntimeError("TRL generated nothing for some episodes. Its log, above, has the cause.")
        except Exception as error:
            for _, reply in batch:
                reply.set_exception(error)
            return
        for (_, reply), ids in zip(batch, replies, strict=True):
            reply.set_result(ids)


def as_rollouts(episodes: Sequence[Episode]) -> dict[str, Any]:
    """What a `rollout_func` returns: a row for each episode, with the environment's tokens masked out."""
    prompts, completions, masks = [], [], []
    for episode in episodes:
        ids, start = tokens_of(episode), len(episode.turns[0].context)
        own = [0] * len(ids)
        for turn in episode.turns:
            own[len(turn.context) : len(turn.context) + len(turn.ids)] = [1] * len(turn.ids)
        prompts.append(list(ids[:start]))
        completions.append(list(ids[start:]))
        masks.append(own[start:])
    return {
        "prompt_ids": prompts,
        "completion_ids": completions,
        "env_mask": masks,
        "logprobs": None,  # as from the trainer's own generation: one update a batch needs none
        "earned": [e.score.reward if e.score and e.success is not None else None for e in episodes],
    }


def reward(earned: list[float | None], **_: Any) -> list[float | None]:
    return earned
