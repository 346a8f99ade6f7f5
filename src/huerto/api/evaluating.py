"""`eval`: the harness's own benchmark."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from huerto.agents.arena import Arena
from huerto.agents.trajectories import chat_rows
from huerto.api.blocking import with_own_loop
from huerto.api.playing import fitted
from huerto.api.programs import open_program
from huerto.api.sourcing import find_tasks, open_projects
from huerto.api.wiring import Tools, check_writable, harness_for, open_policy, open_tools
from huerto.errors import InputError
from huerto.evals.comparison import Comparison, compare_results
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
from huerto.monitors.conduct import figures
from huerto.progress import Progress
from huerto.rows import read_rows, write_rows
from huerto.settings import EvalSettings
from huerto.stats import Estimate
from huerto.suite import Projects
from huerto.types import Episode, Policy, Task


class _Trajectory(BaseModel):
    messages: list[Any]
    episode: str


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
    conduct: dict[str, float]  # the share of episodes with each behaviour
    effects: dict[str, Comparison]  # for each `vary`, the varied harness as B
    links_won: float | None = None  # of a chain, on average


@with_own_loop
def eval(
    *, functions: Sequence[Callable[..., Any]] = (), progress: Progress | None = None, **options: Any
) -> Evaluation:
    """Measure a policy on tasks. Takes the fields of `EvalSettings`, and `functions` as further tools."""
    settings = EvalSettings.of(options)
    varied = {changes: settings.varied(changes) for changes in settings.vary}
    if settings.out:
        check_writable(settings.out, read_results)
    if settings.trajectories:
        check_writable(settings.trajectories, lambda path: read_rows(path, _Trajectory), "--trajectories")
    with open_tools(settings, functions) as tools:
        results, episodes, effects = asyncio.run(_play(settings, varied, tools, progress or Progress()))
    shares = [e.score.share for e in episodes if e.score and e.score.share is not None]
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
        conduct=figures(episodes),
        effects=effects,
        links_won=fmean(shares) if shares else None,
    )


async def _play(
    settings: EvalSettings, varied: Mapping[str, EvalSettings], tools: Tools, progress: Progress
) -> tuple[list[Result], list[Episode], dict[str, Comparison]]:
    """Every side draws the same random numbers, which pairs them closely."""
    with open_projects(settings, progress) as projects:
        get_tasks, label = find_tasks(settings.tasks, projects, worlds=settings), f"eval/{settings.seed}"
        progress.show("loading the policy", 0)
        async with _players(settings, projects, tools, progress) as (policy_for, arena):
            for changes, other in varied.items():
                if (
                    harness_for(other, arena.harness, other.syntax or arena.harness.syntax, tools)
                    == arena.harness
                ):
                    raise InputError(f"--vary {changes} is how the harness is already. Give another value.")
            tasks = _of_split(get_tasks(), settings.split)
            arena = await fitted(arena, settings, tasks)
            results, episodes = await evaluate(policy_for, arena, tasks, settings.samples, label, progress)
        if settings.out:
            write_results(settings.out, results)
        if settings.trajectories:
            write_rows(settings.trajectories, chat_rows(episodes, arena.harness, tasks))
        effects = {}
        for changes, other in varied.items():
            del policy_for  # or two models would be held at once
            async with _players(other, projects, tools, progress) as (policy_for, arena):
                arena = await fitted(arena, other, tasks)
                rows, _ = await evaluate(policy_for, arena, tasks, settings.samples, label, progress, changes)
            effects[changes] = compare_results(results, rows)
    return results, episodes, effects


@asynccontextmanager
async def _players(
    settings: EvalSettings, projects: Projects, tools: Tools, progress: Progress
) -> AsyncIterator[tuple[Callable[[Task], Policy], Arena]]:
    if settings.policy != GUESSER:
        async with (
            open_program(settings) as program,
            open_policy(settings, tools, progress) as (policy, harness),
        ):
            yield (lambda task: policy), Arena(harness, projects, tools, program=program)
        return
    if settings.samples > 1:
        raise InputError(
            f"--samples is {settings.samples}, but {GUESSER} plays once. Raise --max-turns for more tries."
        )
    arena = Arena(harness_for(settings, None, "compact", tools), projects, tools)
    yield (lambda task: guesser(arena, task, settings.seed)), arena


def _of_split(tasks: list[Task], split: str | None) -> list[Task]:
    present = {task.split for task in tasks}
    split = split or ("held_out" if "held_out" in present else "all")
    if split not in {*present, "all"}:
        raise InputError(
            f"--split {split}: no task has that split. Use all, or {' or '.join(sorted(present))}."
        )
    return [task for task in tasks if split in (task.split, "all")]
