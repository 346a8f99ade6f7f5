"""Grows a candidate from the promoted version, and puts it before the gate."""

import asyncio
import gc
import math
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from huerto.engine.processor import Processor
from huerto.learner.learner import Learner
from huerto.live.deployment import CANDIDATE, LOADED, Deployment
from huerto.live.gate import Finding, LiveGate
from huerto.live.ledger import Ledger
from huerto.live.signals import episode_of
from huerto.live.updating import STEP_EPISODES, live_batches, update
from huerto.model.loading import Tuning, load_stock, rank_for, tuned
from huerto.model.network import Model
from huerto.settings import ServeSettings
from huerto.store.files import whole
from huerto.store.releases import Releases
from huerto.store.run import HARNESS_FILE, Run
from huerto.store.traffic import Traffic, Use
from huerto.training.advantages import credit_for
from huerto.training.batches import Batch
from huerto.training.embargo import Embargo
from huerto.training.lessons import Lessons
from huerto.training.order import TaskOrder
from huerto.training.recipe import rl_rate
from huerto.training.sources import Rollouts
from huerto.types import Task

_GROUP_SIZE = 4


@dataclass(frozen=True)
class Nursery:
    settings: ServeSettings
    run: Run
    deployment: Deployment
    ledger: Ledger
    processor: Processor
    gate: LiveGate
    get_tasks: Callable[[], list[Task]]

    async def grow(self, name: str, seen: Releases, uses: Sequence[Use], cycle: int) -> dict[str, Any]:
        """Writes the checkpoint, unless a cycle that was cut short did. Returns what went into it."""
        run, s = self.run, self.settings
        if not run.checkpoint(name).exists():
            self._prune(seen)
            stored = [(use, await self.ledger.call(Traffic.records, use)) for use in uses]
            played = [(use, episode_of(use, records)) for use, records in stored if records]
            batches = await asyncio.to_thread(live_batches, played, s.user_share, cycle) if played else []
            rollouts = await self._rollouts(seen.promoted, math.ceil(len(played) / STEP_EPISODES), cycle)
            if not any(batch.examples for batch in (*batches, *rollouts)):
                return {}
            model = await asyncio.get_running_loop().run_in_executor(
                self.deployment.loader, self._load, run.weights(seen.promoted)
            )
            learner = Learner(model, borrow=self.processor.borrowed)
            steps = await asyncio.to_thread(
                update, learner, [batches, rollouts], s.learning_rate or rl_rate(model)
            )
            del learner
            figures = {
                "episodes": len(played),
                "users": len({use.user for use, _ in played}),
                "rollouts": sum(len(batch.episodes) for batch in rollouts),
                "reward": fmean(e.reward or 0 for batch in batches for e in batch.episodes),
                "steps": len(steps),
                **{key: sum(step[key] for step in steps) for key in ("sampled_tokens", "seconds")},
                "max_gap": max(step["max_gap"] for step in steps),
            }
            run.note(f"update, {name}", figures)
            await asyncio.to_thread(self._save, model, name)
        return dict(run.latest(f"update, {name}") or {})

    async def examine(self, name: str, incumbent: str, cycle: int) -> Finding:
        tasks = await asyncio.to_thread(lambda: self._tasks)
        return await self.gate.examine(name, incumbent, gate_tasks(tasks, self.settings.rollouts), cycle)

    @cached_property
    def _tasks(self) -> list[Task]:
        return self.get_tasks()

    async def _rollouts(self, version: str, steps: int, cycle: int) -> list[Batch]:
        """On the engine that serves this version, behind its live requests."""
        if not (per_step := self.settings.rollouts):
            return []
        arena, tasks = self.gate.arena, await asyncio.to_thread(lambda: self._tasks)
        embargo = await asyncio.to_thread(Embargo.over, tasks, arena)
        credit = credit_for("group" if arena.harness.agent else "tries")
        lessons = Lessons(arena, await self.gate.policy(version), embargo, credit)
        order = TaskOrder([task for task in tasks if task.split == "train"], cycle, per_step)
        source = Rollouts("live", order, lessons, _GROUP_SIZE)([])
        try:
            return [await anext(source) for _ in range(steps)]
        finally:
            await source.aclose()

    def _load(self, weights: str) -> Model:
        gc.collect()  # of the last cycle's models
        module, tokenizer = load_stock(weights, self.settings.dtype)
        rank = self.settings.lora_rank
        is_adapter = hasattr(module, "peft_config")
        return tuned(module, tokenizer, Tuning(rank_for(module) if rank is None or is_adapter else rank))

    def _save(self, model: Model, name: str) -> None:
        with whole(self.run.checkpoint(name)) as folder:
            model.save(folder)
            shutil.copy(self.run.path / HARNESS_FILE, folder)

    def _prune(self, seen: Releases) -> None:
        """An adapter names its base, so a checkpoint that one may stand on stays."""
        kept = [self.run.checkpoint(name) for name in seen.lineage[-LOADED:]]
        has_adapter = any(map(_is_adapter, kept))
        for path in self.run.checkpoint("").glob(f"{CANDIDATE}*"):
            if path not in kept and (_is_adapter(path) or not has_adapter):
                shutil.rmtree(path)


def _is_adapter(folder: Path) -> bool:
    return (folder / "adapter_config.json").exists()


def gate_tasks(tasks: Sequence[Task], rollouts: int) -> list[Task]:
    """Never those that are trained on, nor the held-out ones if there are others."""
    unseen = [task for task in tasks if not (rollouts and task.split == "train")]
    return [task for task in unseen if task.split != "held_out"] or unseen
