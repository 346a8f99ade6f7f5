"""huerto's side: the source and the update of `huerto.training.loop`, without a run folder."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing
from pathlib import Path

from huerto.learner.learner import Learner
from versus.device import clock, open_model
from versus.figures import Figures, TimedStep
from versus.running import say
from versus.work import Work


def measure(work: Work, save_after: Mapping[int, Path] | None = None) -> Figures:
    """`save_after` has a folder for some numbers of steps. Saving is outside the clock."""
    return asyncio.run(_measure(work, save_after or {}))


async def _measure(work: Work, save_after: Mapping[int, Path]) -> Figures:
    model = open_model(work.model)
    learner = Learner(model)
    steps = []
    with work.world.for_huerto(model) as (engine, batches):
        async with aclosing(batches):
            for done in range(1, work.steps + 1):
                started = clock()
                episodes, examples = await anext(batches)
                rollout_s = clock() - started
                engine.release()
                update = learner.update(examples, work.learning_rate)
                steps.append(TimedStep(clock() - started, rollout_s, episodes, update.distinct_tokens))
                say(f"huerto, step {done}: {steps[-1].seconds:.2f} s, {rollout_s:.2f} in rollouts")
                if done in save_after:
                    model.save(save_after[done])
    return Figures.of(steps, work.warm_up, model)
