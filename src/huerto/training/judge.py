"""Evaluates a run's checkpoints, each once, and chooses among them on validation tasks."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from huerto.agents.arena import Arena
from huerto.evals.evaluation import evaluate
from huerto.evals.guessing import GUESSER
from huerto.evals.results import Result, read_results, success_rate, write_results
from huerto.progress import Progress
from huerto.store.run import BASE, Run
from huerto.types import Episode, Policy, Split, Task

# A base model that solves none of this many tasks is not given the rest.
_FIRST_LOOK: dict[Split, int] = {"validation": 16, "held_out": 32}
_GUESSING_COST = 0.2  # of a model's time: it runs as many tests, and samples nothing
_LEAST_HELD_OUT = 72


@dataclass(frozen=True)
class Judge:
    run: Run
    arena: Arena
    tasks: dict[Split, list[Task]]
    samples: int
    seed: int
    progress: Progress
    started: float  # on the monotonic clock, had the run never stopped
    open_policy: Callable[[str], Callable[[Task], Policy]]  # by a checkpoint's name
    suite: str = ""  # an earlier one's name, and a hyphen

    async def results(self, name: str, split: Split, *, whole: bool = False) -> list[Result]:
        """The base model may be given only the first tasks, unless `whole` says otherwise."""
        path, tasks = self.run.results(f"{self.suite}{split}-{name}"), self.tasks[split]
        if not path.exists():
            earlier = self.suite and f" of the earlier suite {self.suite.removesuffix('-')}"
            activity, started = f"{split.replace('_', '-')} tasks{earlier}, {name}", time.monotonic()
            samples = 1 if name in (BASE, GUESSER) else self.samples
            # Checkpoints draw the same random numbers, which pairs them closely.
            label = f"{self.suite}{split}/{self.seed}"
            policy_for = self.open_policy(name)
            arena = replace(self.arena, program=None) if name == GUESSER else self.arena
            results: list[Result] = []
            first = _FIRST_LOOK[split] if name == BASE and not whole else len(tasks)
            for some in filter(None, [tasks[:first], tasks[first:]]):
                rows, episodes = await evaluate(
                    policy_for, arena, some, samples, label, self.progress, activity
                )
                self.run.add_episodes(episodes, f"{name}/")
                results += rows
                if not any(row.success for row in rows):
                    break
            seconds = (time.monotonic() - started) * samples / len(results)
            self.run.note(f"{self.suite}seconds a task, {name}", seconds)
            self.run.note("elapsed_s", time.monotonic() - self.started)
            path.parent.mkdir(exist_ok=True)
            write_results(path, results)
            self.progress.say(f"{activity}: {success_rate(results).mean:.1%} solved")
        return read_results(path)

    def episodes(self, name: str, split: Split) -> list[Episode]:
        return list(self.run.episodes(f"{name}/{self.suite}{split}/"))

    async def better(self, candidate: str, incumbent: str) -> str:
        """The candidate, if it solves more of the validation tasks that both scored, or as many sooner."""
        new, old = [await self.results(name, "validation") for name in (candidate, incumbent)]
        shared = _scored(new) & _scored(old)
        if not any(row.success for row in old):  # it may have been given only the first tasks
            return candidate if any(row.success for row in new) else incumbent
        return candidate if _merit(new, shared) > _merit(old, shared) else incumbent

    def fit_held_out(self, seconds: float, like: str) -> None:
        """Keep as many held-out tasks as two checkpoints and the guesser play in this time. Decided once."""
        if (count := self.run.latest("held-out tasks")) is None:
            fits = seconds / (2 + _GUESSING_COST) / self.run.latest(f"seconds a task, {like}")
            self.run.note("held-out tasks", count := max(int(fits), _LEAST_HELD_OUT))
        del self.tasks["held_out"][count:]

    def seconds_needed(self, reported: int, like: str, earlier_suites: int) -> float:
        """To validate one checkpoint and report that many, if each takes as long as `like` did."""
        base, trained = (float(self.run.latest(f"seconds a task, {name}")) for name in (BASE, like))
        validation, held_out = len(self.tasks["validation"]), len(self.tasks["held_out"])
        base_solves = any(row.success for row in read_results(self.run.results(f"validation-{BASE}")))
        base_s = base * (held_out if base_solves else min(held_out, _FIRST_LOOK["held_out"]))
        return base_s + trained * (validation * (1 + earlier_suites) + (reported + _GUESSING_COST) * held_out)


def _scored(results: Sequence[Result]) -> set[str]:
    return {result.task for result in results if result.success is not None}


def _merit(results: Sequence[Result], tasks: set[str]) -> tuple[float, float]:
    rows = [row for row in results if row.task in tasks and row.success is not None]
    return (
        (fmean(bool(row.success) for row in rows), fmean(row.reward or 0 for row in rows)) if rows else (0, 0)
    )
