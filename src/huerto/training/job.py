"""A training run from start to report. Each part first asks the run folder whether it is done already."""

import gc
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from huerto.agents.arena import Arena
from huerto.designer.drafting import is_taught
from huerto.evals.comparison import compare_results
from huerto.evals.guessing import GUESSER, guesser
from huerto.evals.results import success_rate
from huerto.model.loading import Tuning, load_model
from huerto.model.network import Model
from huerto.policies.local import LocalPolicy
from huerto.progress import Progress
from huerto.store.files import whole
from huerto.store.run import BASE, HARNESS_FILE, Run
from huerto.tasks.splits import spread
from huerto.tasks.wrappers import has_world
from huerto.tools.search.vectors import embedder
from huerto.training.gate import Gate
from huerto.training.judge import Judge
from huerto.training.loop import Stage, learn, seconds_of
from huerto.training.recipe import CONTROL, LONGER, PRETRAINING, PRIMING, RL, WARM, Recipe
from huerto.training.report import Outcome, Report
from huerto.training.retention import Retention
from huerto.training.telling import explain, show
from huerto.types import Policy, Task

_WARM_SHARE = 1 / 3
# Below this success on validation, rollouts are long and mostly fail, and demonstrations are better value.
_LEAST_SUCCESS_FOR_RL = 0.5
_LEAST_TRAINING_SHARE = 0.3  # of the budget, however long evaluation takes
_LIKELY_TRAINING_SHARE = 0.6  # of the time left, before a trained model's evaluation has been timed
_REPORT_SHARE = 0.3  # of the budget


class Job:
    def __init__(self, recipe: Recipe, run: Run, progress: Progress, started: float) -> None:
        self._recipe = recipe
        self._settings = s = recipe.settings
        self._run = run
        self._progress = progress
        self._started = started - (run.latest("elapsed_s") or 0)
        self._frozen: dict[str, Model] = {}  # the last one
        validation = s.validation_tasks or s.in_proportion(4, 64)
        self._judge = judge = Judge(
            run,
            recipe.arena,
            {
                "validation": spread(recipe.tasks, "validation", validation),
                "held_out": spread(recipe.tasks, "held_out", s.held_out_tasks or s.in_proportion(40, 20)),
            },
            s.samples,
            s.seed,
            progress,
            self._started,
            partial(self._policy_for, recipe.arena),
        )
        earlier = {
            kept.name: replace(
                judge,
                arena=kept.arena,
                tasks={"validation": spread(kept.tasks, "validation", validation)},
                open_policy=partial(self._policy_for, kept.arena),
                suite=f"{kept.name}-",
            )
            for kept in recipe.kept
        }
        self._gate = Gate(judge, Retention(earlier, recipe.general_text), self._open_frozen)

    async def complete(self) -> Report:
        s, judge, gate, budget_s = self._settings, self._judge, self._gate, 60 * self._settings.minutes
        await gate.measure(BASE)
        first = await self._train(PRETRAINING, BASE, s.pretrain_steps, lambda: 0)
        share = _WARM_SHARE if s.warm_share is None else s.warm_share
        likely_s = max(
            _LIKELY_TRAINING_SHARE * (budget_s - self._elapsed()), _LEAST_TRAINING_SHARE * budget_s
        )
        warmed = await self._train(WARM, first, s.warm_steps, lambda: share * likely_s)
        warm = await gate.choose(warmed, BASE)
        self._promote(warm)
        if (s.held_out_tasks, s.rl_steps) == (None, None) and (s.agent or s.warm_steps is None):
            judge.fit_held_out(_REPORT_SHARE * budget_s, warmed)
        if await self._is_too_weak_for_rl(warm):
            self._progress.say("Too few tasks are solved for RL to pay, so the warm start goes on instead.")
            longer = await self._train(LONGER, warmed, None, lambda: self._time_left(warmed, reported=1))
            best = warm = await gate.choose(longer, warm)
        else:
            if warm != warmed:
                self._progress.say(
                    f"The {warmed.replace('-', ' ')} is no better than the base model, and is not kept."
                )
            start = await self._prime(warm, warmed)
            trained = await self._train(RL, start, s.rl_steps, lambda: (share < 1) * self._time_left(warmed))
            best = await gate.choose(trained, warm)
        self._promote(best)

        # Only now are the held-out tasks opened.
        names = (BASE, warm, best, *[GUESSER] * (not any(map(has_world, judge.tasks["held_out"]))))
        outcome = Outcome.of(*[await judge.results(name, "held_out", whole=warm == BASE) for name in names])
        seconds = self._elapsed()
        versus = None
        warm_steps, rl_steps = len(self._warm_steps()), len(self._run.steps(RL))
        if s.control and rl_steps:
            spent_s = seconds_of(self._run.steps(PRIMING) + self._run.steps(RL))
            name = await self._train(CONTROL, warm, None, lambda: spent_s)
            versus = compare_results(*[await judge.results(n, "held_out") for n in (name, best)])
        return Report(
            **vars(outcome),
            run=str(self._run.path),
            harness=self._recipe.arena.harness.fingerprint,
            promoted=best,
            warm_start_kept=warm != BASE,
            warm_steps=warm_steps,
            rl_steps=rl_steps,
            steps=warm_steps + rl_steps,
            seconds=seconds,
            control=versus.a if versus else None,
            over_control=versus.difference if versus else None,
            alarms=gate.alarms,
            retained=gate.retained[best],
            chart=self._chart(),
            grown=self._recipe.plot.harvest(self._run.steps(RL)) if self._recipe.plot else None,
        )

    async def _prime(self, start: str, like: str) -> str:
        s = self._settings
        if not s.grow or s.designer:
            return start
        share = _WARM_SHARE * is_taught(self._recipe.arena.harness)
        primed = await self._train(PRIMING, start, s.designer_steps, lambda: share * self._time_left(like))
        await self._gate.measure(primed)
        return primed

    async def _is_too_weak_for_rl(self, checkpoint: str) -> bool:
        s = self._settings
        if s.rig or s.grow or (s.warm_share, s.warm_steps, s.rl_steps) != (None, None, None):
            return False
        can_warm = any(step["episodes"] for step in self._run.steps(WARM))
        solved = success_rate(await self._judge.results(checkpoint, "validation")).mean
        return can_warm and solved < _LEAST_SUCCESS_FOR_RL

    def _warm_steps(self) -> list[dict[str, Any]]:
        return self._run.steps(WARM) + self._run.steps(LONGER)

    async def _train(self, name: str, start: str, steps: int | None, budget_s: Callable[[], float]) -> str:
        """Train from the checkpoint `start`. Returns the new checkpoint, or `start` if there was no time."""
        s, run = self._settings, self._run
        if (seconds := run.latest(f"budget_s, {name}")) is None:
            run.note(f"budget_s, {name}", seconds := budget_s())
        if not (seconds if steps is None else steps):
            return start
        if not run.checkpoint(name).exists():
            self._forget_models()
            tuning = Tuning(run.latest("lora_rank") or s.lora_rank or 0, s.train_embeddings, s.seed)
            model, recipe = self._load(start, tuning), self._recipe
            model.version = 0 if start == BASE else len(run.steps(start))
            policy, learner = self._policy(model, recipe.arena), recipe.learner(name, model)
            # A later stage begins with the tasks that the warm start did not reach.
            drawn = 0 if name in (PRETRAINING, WARM) else s.tasks_per_step * len(run.steps(WARM))
            source = recipe.source(name, drawn, policy, learner, partial(self._load, start))
            stage = Stage(name, recipe.learning_rate(name, model), seconds, steps)
            async for done in learn(stage, source, learner, policy.engine, run):
                if name == RL:
                    self._gate.follow(name, start)
                show(self._progress, stage, done, 60 * s.minutes - self._elapsed())
                run.note("elapsed_s", self._elapsed())
            with whole(run.checkpoint(name)) as folder:
                model.save(folder)
                shutil.copy(run.path / HARNESS_FILE, folder)
            explain(self._progress, stage, run.steps(name))
        elif name == RL:
            self._gate.follow(name, start)
        run.snapshot(name).unlink(missing_ok=True)
        return name

    def _load(self, checkpoint: str, tuning: Tuning | None = None) -> Model:
        return load_model(self._run.weights(checkpoint), self._settings.dtype, tuning)

    def _forget_models(self) -> None:
        """Before the next is loaded."""
        self._frozen.clear()
        embedder.cache_clear()  # a model that does not search should not hold its memory
        gc.collect()

    def _open_frozen(self, checkpoint: str) -> Model:
        if checkpoint not in self._frozen:
            self._forget_models()
            self._frozen[checkpoint] = self._load(checkpoint)
        return self._frozen[checkpoint]

    @staticmethod
    def _policy(model: Model, arena: Arena) -> LocalPolicy:
        return LocalPolicy.of(model, arena.harness.syntax, mask=arena.harness.mask)

    def _policy_for(self, arena: Arena, name: str) -> Callable[[Task], Policy]:
        if name == GUESSER:
            return lambda task: guesser(arena, task, self._settings.seed)
        policy = self._policy(self._open_frozen(name), arena)
        return lambda task: policy

    def _chart(self) -> str | None:
        if not (steps := self._run.steps(RL)):
            return None
        from huerto.monitors.charts import draw_run  # its library takes a second to import

        draw_run(path := self._run.path / "monitors.png", steps, self._gate.alarms)
        return str(path)

    def _promote(self, name: str) -> None:
        if self._run.latest("promoted") not in (RL, LONGER):  # a resumed run passes the earlier choice again
            self._run.note("promoted", name)

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _time_left(self, like: str, reported: int = 2) -> float:
        """For training, once the evaluations to come are allowed for."""
        budget_s = 60 * self._settings.minutes
        left = budget_s - self._elapsed() - self._judge.seconds_needed(reported, like, len(self._recipe.kept))
        return max(left, _LEAST_TRAINING_SHARE * budget_s - seconds_of(self._run.steps(WARM)), 0)
