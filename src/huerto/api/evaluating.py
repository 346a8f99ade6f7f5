"""`eval`: the harness's own benchmark."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from huerto.agents.arena import Arena
from huerto.api.blocking import with_own_loop
from huerto.api.wiring import check_writable, find_tasks, harness_for, open_policy, open_suites
from huerto.errors import InputError
from huerto.evals.evaluation import evaluate
from huerto.evals.guessing import GUESSER, guesser
from huerto.evals.results import (
    Result,
    best_of,
    by_kind,
    exact_rate,
    read_results,
    success_rate,
    write_results,
)
from huerto.progress import Progress
from huerto.settings import EvalSettings
from huerto.stats import Estimate
from huerto.tasks import Suites
from huerto.types import Policy, Task


@dataclass(frozen=True)
class Evaluation:
    success: Estimate
    exact: Estimate
    best_of_samples: Estimate
    by_kind: dict[str, Estimate]
    tasks: int
    samples: int
    turns: float
    unscored: int
    harness: str


@with_own_loop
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
        exact=exact_rate(results),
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
        async with _players(settings, suites, progress) as (policy_for, arena):
            tasks, label = _of_split(get_tasks(), settings.split), f"eval/{settings.seed}"
            return (await evaluate(policy_for, arena, tasks, settings.samples, label, progress))[0]


@asynccontextmanager
async def _players(
    settings: EvalSettings, suites: Suites, progress: Progress
) -> AsyncIterator[tuple[Callable[[Task], Policy], Arena]]:
    if settings.policy != GUESSER:
        async with open_policy(settings, progress) as (policy, harness):
            yield (lambda task: policy), Arena(harness, suites)
        return
    if settings.samples > 1:
        raise InputError(
            f"--samples is {settings.samples}, but {GUESSER} plays once. Raise --max-turns for more tries."
        )
    arena = Arena(harness_for(settings, None, "compact"), suites)
    yield (lambda task: guesser(arena, task, settings.seed)), arena


def _of_split(tasks: list[Task], split: str | None) -> list[Task]:
    present = {task.split for task in tasks}
    split = split or ("held_out" if "held_out" in present else "all")
    if split not in {*present, "all"}:
        raise InputError(
            f"--split {split}: no task has that split. Use all, or {' or '.join(sorted(present))}."
        )
    return [task for task in tasks if split in (task.split, "all")]
