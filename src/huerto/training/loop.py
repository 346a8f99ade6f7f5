"""The one training loop: take a batch, update, record."""

import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean
from typing import Any

from huerto.engine.engine import Engine
from huerto.learner.learner import Learner, Update
from huerto.monitors.conduct import figures, mean_terms
from huerto.rewards.credit import has_signal
from huerto.store.files import whole
from huerto.store.run import Run
from huerto.training.batches import Batch, Source

_RAMP_STEPS = 3
# A snapshot is several times the model's size, so most steps store only their examples.
_SNAPSHOT_EVERY_S = 90


@dataclass(frozen=True)
class Stage:
    """A stretch of training, as long as its `steps` if it has them, and else as its `seconds`."""

    name: str
    learning_rate: float
    seconds: float
    steps: int | None

    def share_done(self, steps: list[dict[str, Any]]) -> float:
        return min(seconds_of(steps) / self.seconds if self.steps is None else len(steps) / self.steps, 1)

    def rate(self, steps: list[dict[str, Any]]) -> float:
        """Rises over the first steps, holds, and falls to nothing over the second half."""
        return self.learning_rate * min((len(steps) + 1) / _RAMP_STEPS, 1, 2 * (1 - self.share_done(steps)))


async def learn(
    stage: Stage, source: Source, learner: Learner, engine: Engine, run: Run | None
) -> AsyncIterator[list[dict[str, Any]]]:
    """Runs a stage from wherever it stopped. Yields the metrics of its steps so far, first and after each.

    Without a run, nothing is stored.
    """
    steps = _resume(stage, learner, run) if run else []
    saved_at = time.monotonic()
    yield steps
    async with aclosing(source(steps)) as batches:
        while stage.share_done(steps) < 1:
            started, sampled = time.monotonic(), engine.computed_tokens
            batch = await anext(batches)
            engine.release()
            update = learner.update(batch.examples, rate := stage.rate(steps))
            steps.append(
                _metrics(batch, update, rate, engine.computed_tokens - sampled, time.monotonic() - started)
            )
            if run:
                run.add_episodes(batch.asides, "")
                run.add_step(stage.name, steps[-1], batch.examples, batch.episodes)
            if run and time.monotonic() - saved_at > _SNAPSHOT_EVERY_S:
                with whole(run.snapshot(stage.name)) as path:
                    learner.save(path)
                run.trim_journal()
                saved_at = time.monotonic()
            yield steps


def _resume(stage: Stage, learner: Learner, run: Run) -> list[dict[str, Any]]:
    first_version = learner.model.version
    if (snapshot := run.snapshot(stage.name)).exists():
        learner.restore(snapshot)
    for examples, metrics in run.journal(stage.name, skip=learner.model.version - first_version):
        learner.update(examples, metrics["learning_rate"])
    return run.steps(stage.name)


def seconds_of(steps: list[dict[str, Any]]) -> float:
    return float(sum(step["seconds"] for step in steps))


def _metrics(
    batch: Batch, update: Update, learning_rate: float, engine_tokens: int, seconds: float
) -> dict[str, Any]:
    scored = [bool(e.success) for e in batch.episodes if e.success is not None]
    groups = (list(group) for _, group in groupby(batch.episodes, key=lambda episode: episode.group))
    turns = [turn for episode in batch.episodes for turn in episode.turns]
    return {
        "seconds": seconds,
        "learning_rate": learning_rate,
        "places": list(batch.places),
        "episodes": len(batch.episodes),
        "unscored": len(batch.episodes) - len(scored),
        "success": fmean(scored or [0]),
        "turns": len(turns) / max(len(batch.episodes), 1),
        "cut_off": fmean([turn.cut_off for turn in turns] or [0]),
        "entropy": sum(turn.entropy for turn in turns) / max(sum(len(turn.ids) for turn in turns), 1),
        "terms": mean_terms(batch.episodes),
        "conduct": figures(batch.episodes),
        "flat_groups": sum(len(group) > 1 and not has_signal(group) for group in groups),
        "skipped_groups": batch.skipped_groups,
        "expired_turns": batch.expired_turns,
        "engine_tokens": engine_tokens,
        "tokens": update.tokens,
        "distinct_tokens": update.distinct_tokens,
        "rerun_tokens": update.rerun_tokens,
        "sampled_tokens": update.sampled_tokens,
        "stale_tokens": update.stale_tokens,
        "stale_gap": update.stale_gap,
        "loss": update.loss,
        "gradient_norm": update.gradient_norm,
        "mean_gap": update.mean_gap,
        "max_gap": update.max_gap,
        **batch.metrics,
    }
