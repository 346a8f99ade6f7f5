"""Makes a candidate: one pass of the one learner over a cycle's episodes."""

import asyncio
import random
from collections import Counter
from collections.abc import AsyncGenerator, Mapping, Sequence
from itertools import batched, zip_longest
from typing import Any

from huerto.engine.engine import Engine
from huerto.learner.examples import reinforce
from huerto.learner.learner import Learner
from huerto.live.signals import is_approvable, scored
from huerto.rewards.credit import over
from huerto.store.traffic import Use
from huerto.training.batches import Batch
from huerto.training.loop import Stage, learn
from huerto.training.order import Steps
from huerto.types import Episode

STEP_EPISODES = 16

_INVALID_TURN = -0.1  # the most that a turn with a malformed call can earn over the mean


def user_weights(masses: Mapping[str, float], cap: float) -> dict[str, float]:
    """Factors of at most 1, after which no user has over `cap` of the whole, or over an equal share."""
    ranked, cap = sorted(masses.values(), reverse=True), max(cap, 1 / len(masses))
    rest, ceiling = sum(ranked), ranked[0]
    for capped, mass in enumerate(ranked):
        if mass * (1 - capped * cap) <= cap * rest * (1 + 1e-9):
            ceiling = min(cap * rest / (1 - capped * cap), ceiling)
            break
        rest -= mass
    return {user: min(ceiling / mass, 1) for user, mass in masses.items()}


def live_batches(played: Sequence[tuple[Use, Episode]], cap: float, seed: int) -> list[Batch]:
    """A prompt has one rollout, so the baseline is the mean of them all."""
    episodes = [(use, scored(use, episode)) for use, episode in played]
    random.Random(seed).shuffle(episodes)
    tokens = Counter[str]()
    for use, episode in episodes:
        tokens[use.user] += sum(len(turn.ids) for turn in episode.turns)
    by_tokens, by_count = (
        user_weights(tokens, cap),
        user_weights(Counter(use.user for use, _ in episodes), cap),
    )
    total = sum(by_count[use.user] for use, _ in episodes)
    mean = sum(by_count[use.user] * (episode.reward or 0) for use, episode in episodes) / total
    batches = []
    for some in batched(episodes, STEP_EPISODES):
        examples = []
        for use, episode in some:
            # Where all is bad, the mean would excuse it.
            reward = episode.reward or 0
            gain = over(reward, mean) if is_approvable(use) else min(over(reward, max(mean, 0)), 0)
            gains = [
                min(gain, _INVALID_TURN) if any(call.error for call in turn.calls) else gain
                for turn in episode.turns
            ]
            # A greedy turn was not drawn, so it has no policy gradient.
            gains = [
                each * bool(turn.sampling.temperature)
                for each, turn in zip(gains, episode.turns, strict=True)
            ]
            examples += reinforce(episode, gains, by_tokens[use.user] / STEP_EPISODES)
        batches.append(Batch([episode for _, episode in some], examples))
    return batches


def update(
    learner: Learner, sources: Sequence[Sequence[Batch]], learning_rate: float
) -> list[dict[str, Any]]:
    """Each step takes a batch from every source. Returns the steps' metrics. For a thread of its own."""
    steps = [Batch.joining(dict(enumerate(filter(None, parts)))) for parts in zip_longest(*sources)]

    async def source(_: Steps) -> AsyncGenerator[Batch]:
        for batch in steps:
            yield batch

    async def run() -> list[dict[str, Any]]:
        stage = Stage("live", learning_rate, 0, len(steps))
        return [done async for done in learn(stage, source, learner, Engine(learner.model), None)][-1]

    return asyncio.run(run())
