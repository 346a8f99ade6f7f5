"""`skills`: lessons for a policy that cannot be trained, kept only if they are shown to help."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from huerto.agents.arena import Arena
from huerto.agents.skills import Skill, read_skills, write_skills
from huerto.api.blocking import with_own_loop
from huerto.api.playing import fitted
from huerto.api.sourcing import check_fit, find_tasks, open_projects
from huerto.api.wiring import Tools, check_writable, key_in, open_policy, open_tools
from huerto.evals.comparison import Verdict
from huerto.policies.endpoint import EndpointPolicy
from huerto.progress import Progress
from huerto.rigger.distilling import Distiller, split_tasks
from huerto.settings.skills import SkillsSettings
from huerto.stats import Estimate


@dataclass(frozen=True)
class Distilled:
    contrasts: int  # training tasks with both a win and a failure
    proposed: int
    kept: int  # all that were proposed, or none
    lessons: tuple[Skill, ...]  # those proposed
    difference: Estimate | None  # with them minus without; None if none was proposed
    verdict: Verdict | None
    path: Path | None  # None if nothing was written


@with_own_loop
def skills(
    *, progress: Progress | None = None, functions: Sequence[Callable[..., Any]] = (), **options: Any
) -> Distilled:
    """Distil a policy's wins and failures into lessons, and write them if they help on validation tasks.

    Takes the fields of `SkillsSettings`, and `functions` as further tools.
    """
    settings = SkillsSettings.of(options)
    check_writable(settings.out, read_skills)
    key = key_in(settings.writer_key_env, "--writer-key-env")
    with open_tools(settings, functions) as tools:
        return asyncio.run(_distil(settings, key, tools, progress or Progress()))


async def _distil(s: SkillsSettings, key: str | None, tools: Tools, progress: Progress) -> Distilled:
    with open_projects(s, progress) as projects:
        # With `fits`, the held-out tasks would be opened too.
        training, validation = split_tasks(find_tasks(s.tasks, projects, fits=False, worlds=s)())
        for task in (*training, *validation):
            check_fit(task, projects)
        progress.show("loading the policy", 0)
        async with open_policy(s, tools, progress) as (policy, harness), httpx.AsyncClient() as client:
            writer = EndpointPolicy(client, s.writer, "native", key) if s.writer else policy
            arena = await fitted(Arena(harness, projects, tools), s, training)
            distiller = Distiller(policy, writer, arena, s.samples, s.max_skills, s.seed, progress)
            trial = await distiller.trial(training, validation)
    found, count = trial.comparison, len(trial.proposed)
    if is_kept := found is not None and found.verdict == "better":
        write_skills(s.out, harness.skills + trial.proposed)
    elif found:
        progress.say(f"The lessons are not shown to help ({found.verdict}), so {s.out} is not written.")
    elif trial.contrasts:
        progress.say(f"No new lesson could be used, so {s.out} is not written. Try another --writer.")
    else:
        progress.say(
            f"No training task had both a win and a failure, so {s.out} is not written. "
            "Fit the tasks to the policy with `huerto rig`, or raise --samples."
        )
    return Distilled(
        contrasts=trial.contrasts,
        proposed=count,
        kept=count if is_kept else 0,
        lessons=trial.proposed,
        difference=found.difference if found else None,
        verdict=found.verdict if found else None,
        path=s.out if is_kept else None,
    )
