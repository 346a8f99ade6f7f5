"""`eval`: the harness's own benchmark."""

import asyncio
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from huerto.agents.arena import Arena
from huerto.api.wiring import check_writable, find_tasks, open_policy, open_suites
from huerto.errors import InputError
from huerto.evals.evaluation import evaluate
from huerto.evals.results import Result, best_of, by_kind, read_results, success_rate, write_results
from huerto.progress import Progress
from huerto.settings import EvalSettings
from huerto.stats import Estimate
from huerto.types import Task


@dataclass(frozen=True)
class Evaluation:
    success: Estimate
    best_of_samples: Estimate
    by_kind: dict[str, Estimate]
    tasks: int
    samples: int
    turns: float
    unscored: int
    harness: str


def eval(*, progress: Progress | None = None, **options: Any) -> Evaluation:
    """Measure a policy on tasks. Takes the fields of `EvalSettings`."""
    settings = EvalSettings.of(options)
    if settings.out:
        check_writable(settings.out, read_results)
    results = asyncio.run(_play(settings, progress or Progress()))
    if settings.out:
        write_results(settings.out, results)
    return Evaluation(
        success=success_rate(results),
        best_of_samples=best_of(results),
        by_kind=by_kind(results),
        tasks=len(results) // settings.samples,
        samples=settings.samples,
        turns=fmean(result.turns or 0 for result in results),
        unscored=sum(result.success is None for result in results),
        harness=results[0].harness or "",
    )


async def _play(settings: EvalSettings, progress: Progress) -> list[Result]:
    with open_suites(settings) as suites:
        get_tasks = find_tasks(settings.tasks, suites, progress)
        progress.show("loading the policy", 0)
        async with open_policy(settings) as (policy, harness):
            tasks = _of_split(get_tasks(), settings.split)
            arena, label = Arena(harness, suites), f"eval/{settings.seed}"
            return (await evaluate(lambda task: policy, arena, tasks, settings.samples, label, progress))[0]


def _of_split(tasks: list[Task], split: str | None) -> list[Task]:
    present = {task.split for task in tasks}
    split = split or ("held_out" if "held_out" in present else "all")
    if split not in {*present, "all"}:
        raise InputError(
            f"--split {split}: no task has that split. Use all, or {' or '.join(sorted(present))}."
        )
    return [task for task in tasks if split in (task.split, "all")]
