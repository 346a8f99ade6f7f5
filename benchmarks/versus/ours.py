"""huerto's side: the source and the update of `huerto.training.loop`, without a run folder."""

import asyncio
import time

from huerto.learner.learner import Learner
from huerto.model.loading import Tuning, load_model
from huerto.policies.local import LocalPolicy
from huerto.training.embargo import Embargo
from huerto.training.sources import Rollouts
from versus.figures import Figures, TimedStep
from versus.workload import Workload


def measure(work: Workload) -> Figures:
    return asyncio.run(_measure(work))


async def _measure(work: Workload) -> Figures:
    model = load_model(str(work.checkpoint), tuning=Tuning(embeddings=True))
    policy, learner = LocalPolicy.of(model, work.harness.syntax, mask=work.harness.mask), Learner(model)
    steps = []
    with work.arena() as arena:
        # TRL learns from every turn, and from no reference fix.
        source = Rollouts(
            "rl", work.order, arena, policy, work.group_size, Embargo(frozenset()), corrections=0, certain=0
        )
        batches = source([])
        for _ in range(work.steps):
            started = time.perf_counter()
            batch = await anext(batches)
            rollout_s = time.perf_counter() - started
            policy.engine.release()
            update = learner.update(batch.examples, work.learning_rate)
            seconds = time.perf_counter() - started
            steps.append(TimedStep(seconds, rollout_s, batch.episodes, update.distinct_tokens))
    return Figures.of(steps, str(model.dtype))
