"""A training run from start to report. Each part first asks the run folder whether it is done already."""

import gc
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from statistics import fmean
from typing import Any

from huerto.agents.arena import Arena
from huerto.evals.comparison import compare_results
from huerto.evals.guessing import GUESSER, guesser
from huerto.evals.results import success_rate
from huerto.learner.learner import Learner
from huerto.model.loading import Tuning, load_model
from huerto.policies.local import LocalPolicy
from huerto.policies.taught import TaughtPolicy
from huerto.progress import Progress
from huerto.settings import TrainSettings
from huerto.store.files import whole
from huerto.store.run import Run
from huerto.tools.search.vectors import embedder
from huerto.training.embargo import Embargo
from huerto.training.judge import BASE, Judge, spread
from huerto.training.loop import Stage, learn, seconds_of
from huerto.training.report import Outcome, Report
from huerto.training.sources import Rollouts, Source, TaskOrder, demonstrations
from huerto.types import Policy, Task

WARM, LONGER, RL, CONTROL = "warm-start", "longer-warm-start", "rl", "control"

_WARM_SHARE = 1 / 3
# Below this success on validation, rollouts are long and mostly fail, and demonstrations are better value.
_LEAST_SUCCESS_FOR_RL = 0.5
_LEAST_TRAINING_SHARE = 0.3  # of the budget, however long evaluation takes
_LIKELY_TRAINING_SHARE = 0.6  # of the time left, before a trained model's evaluation has been timed
_REPORT_SHARE = 0.3  # of the budget
_RECENT_STEPS = 5
_FEW_EXPIRED = 0.1  # turns for each episode


class Job:
    def __init__(
        self,
        settings: TrainSettings,
        run: Run,
        arena: Arena,
        tasks: Sequence[Task],
        progress: Progress,
        started: float,
        teacher: Policy | None = None,
    ) -> None:
        self._teacher = teacher
        self._settings = settings
        self._run = run
        self._arena = arena
        self._tasks = tasks
        self._training = [task for task in tasks if task.split == "train"]
        self._progress = progress
        self._started = started - (run.latest("elapsed_s") or 0)
        self._judge = Judge(
            run,
            arena,
            {
                "validation": spread(
                    tasks, "validation", settings.validation_tasks or settings.in_proportion(4, 64)
                ),
                "held_out": spread(
                    tasks, "held_out", settings.held_out_tasks or settings.in_proportion(40, 20)
                ),
            },
            settings.samples,
            settings.seed,
            progress,
            self._started,
            self._policy_for,
        )

    async def complete(self) -> Report:
        s, judge, budget_s = self._settings, self._judge, 60 * self._settings.minutes
        await judge.results(BASE, "validation")
        share = _WARM_SHARE if s.warm_share is None else s.warm_share
        likely_s = max(
            _LIKELY_TRAINING_SHARE * (budget_s - self._elapsed()), _LEAST_TRAINING_SHARE * budget_s
        )
        warmed = await self._train(WARM, BASE, s.warm_steps, lambda: share * likely_s)
        warm = await judge.better(warmed, BASE)
        self._promote(warm)
        if (s.held_out_tasks, s.warm_steps, s.rl_steps) == (None, None, None):
            judge.fit_held_out(_REPORT_SHARE * budget_s, warmed)
        if await self._is_too_weak_for_rl(warm):
            self._progress.say("Too few tasks are solved for RL to pay, so the warm start goes on instead.")
            longer = await self._train(LONGER, warmed, None, lambda: self._time_left(warmed, reported=1))
            best = warm = await judge.better(longer, warm)
        else:
            if warm != warmed:
                self._progress.say("The warm start is no better than the base model, and is not kept.")
            trained = await self._train(RL, warm, s.rl_steps, lambda: (share < 1) * self._time_left(warmed))
            best = await judge.better(trained, warm)
        self._promote(best)

        # Only now are the held-out tasks opened.
        names = (BASE, warm, best, GUESSER)
        outcome = Outcome.of(*[await judge.results(name, "held_out", whole=warm == BASE) for name in names])
        seconds = self._elapsed()
        versus = None
        warm_steps, rl_steps = len(self._warm_steps()), len(self._run.steps(RL))
        if s.control and rl_steps:
            name = await self._train(CONTROL, warm, None, lambda: seconds_of(self._run.steps(RL)))
            versus = compare_results(*[await judge.results(n, "held_out") for n in (name, best)])
        return Report(
            **vars(outcome),
            run=str(self._run.path),
            harness=self._arena.harness.fingerprint,
            promoted=best,
            warm_start_kept=warm != BASE,
            warm_steps=warm_steps,
            rl_steps=rl_steps,
            steps=warm_steps + rl_steps,
            seconds=seconds,
            control=versus.a if versus else None,
            over_control=versus.difference if versus else None,
        )

    async def _is_too_weak_for_rl(self, checkpoint: str) -> bool:
        s = self._settings
        if (s.warm_share, s.warm_steps, s.rl_steps) != (None, None, None):
            return False
        can_warm = any(step["distinct_tokens"] for step in self._run.steps(WARM))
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
            policy = self._open(
                start, Tuning(run.latest("lora_rank") or s.lora_rank or 0, s.train_embeddings, s.seed)
            )
            model = policy.engine.model
            model.version = 0 if start == BASE else len(run.steps(start))
            rate = 1.5e-4 * min(576 / model.config.hidden_size, 1) * (10 if model.lora_rank else 1)
            rate = (s.learning_rate or rate / 3) if name == RL else (s.warm_learning_rate or rate)
            stage = Stage(name, rate, seconds, steps)
            async for done in learn(stage, self._source(name, policy), Learner(model), policy.engine, run):
                self._show(stage, done)
                run.note("elapsed_s", self._elapsed())
            with whole(run.checkpoint(name)) as folder:
                model.save(folder)
            self._explain(stage, run.steps(name))
        run.snapshot(name).unlink(missing_ok=True)
        return name

    def _source(self, name: str, policy: LocalPolicy) -> Source:
        s = self._settings
        # A later stage begins with the tasks that the warm start did not reach.
        drawn = 0 if name == WARM else s.tasks_per_step * len(self._run.steps(WARM))
        order = TaskOrder(self._training, s.seed, s.tasks_per_step, drawn)
        embargo = self._embargo
        if name == RL:
            # By default, overlap only where the model has a processor of its own.
            if (bound := s.max_staleness) is None:
                bound = 0 if policy.engine.model.device.type == "cpu" else 4
            policy.engine.lockstep &= not bound
            return Rollouts(
                name, order, self._arena, policy, s.group_size, embargo, s.corrections, max_staleness=bound
            )
        taught = TaughtPolicy(self._teacher, policy.chat, policy.max_context) if self._teacher else None
        return demonstrations(name, order, self._arena, policy.chat, embargo, taught)

    @cached_property
    def _embargo(self) -> Embargo:
        return Embargo.over(self._tasks, self._arena)

    def _open(self, checkpoint: str, tuning: Tuning | None = None) -> LocalPolicy:
        embedder.cache_clear()  # a model that does not search should not hold its memory
        gc.collect()  # the model before this one must go first
        name = self._run.latest("base") if checkpoint == BASE else str(self._run.checkpoint(checkpoint))
        model, harness = load_model(name, self._settings.dtype, tuning), self._arena.harness
        return LocalPolicy.of(model, harness.syntax, mask=harness.mask)

    def _policy_for(self, name: str) -> Callable[[Task], Policy]:
        if name == GUESSER:
            return lambda task: guesser(self._arena, task, self._settings.seed)
        policy = self._open(name)
        return lambda task: policy

    def _promote(self, name: str) -> None:
        if self._run.latest("promoted") not in (RL, LONGER):  # a resumed run passes the earlier choice again
            self._run.note("promoted", name)

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _time_left(self, like: str, reported: int = 2) -> float:
        """For training, once the evaluations to come are allowed for."""
        budget_s = 60 * self._settings.minutes
        left = budget_s - self._elapsed() - self._judge.seconds_needed(reported, like)
        return max(left, _LEAST_TRAINING_SHARE * budget_s - seconds_of(self._run.steps(WARM)), 0)

    def _show(self, stage: Stage, steps: list[dict[str, Any]]) -> None:
        recent = steps[-_RECENT_STEPS:]
        figures = {"step": str(len(steps))}
        if recent and stage.name == RL:
            figures["success"] = f"{fmean(step['success'] for step in recent):.0%}"
            figures["turns"] = f"{fmean(step['turns'] for step in recent):.1f}"
            figures["entropy"] = f"{fmean(step['entropy'] for step in recent):.3f}"
        elif recent:
            figures["loss"] = f"{fmean(step['loss'] for step in recent):.2f}"
        if recent:
            tokens = sum(step["engine_tokens"] + step["distinct_tokens"] for step in recent)
            figures["tokens/s"] = f"{tokens / seconds_of(recent):,.0f}"
        if stage.steps is None and stage.name != CONTROL:
            figures["time left"] = "{}:{:02}".format(
                *divmod(max(int(60 * self._settings.minutes - self._elapsed()), 0), 60)
            )
        self._progress.show(stage.name, stage.share_done(steps), figures)

    def _explain(self, stage: Stage, steps: list[dict[str, Any]]) -> None:
        """Says why, if a stage learned nothing or lost episodes."""
        if unscored := sum(step["unscored"] for step in steps):
            self._progress.say(f"{stage.name}: {unscored} episodes could not be scored, and were left out.")
        expired = sum(step.get("expired_turns", 0) for step in steps)
        if expired > _FEW_EXPIRED * sum(step["episodes"] for step in steps):
            self._progress.say(f"{stage.name}: {expired} turns were too old to use. Raise --max-staleness.")
        if any(step["distinct_tokens"] for step in steps):
            return
        if stage.name != RL:
            why = "no reference fix could be reached and played through the tools"
        elif fmean(step["cut_off"] for step in steps) > 0.5:
            why = "most turns were cut off. Raise --max-turn-tokens, or warm up for longer"
        elif fmean(step["success"] for step in steps) > 0.5:
            why = "the rollouts of each task all did equally well. Use harder tasks"
        else:
            why = "the rollouts of each task all did equally badly. Warm up for longer, or use easier tasks"
        self._progress.say(f"{stage.name}: nothing was learned, because {why}.")
