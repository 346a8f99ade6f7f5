"""`train`: checks what it was given, prepares a run folder, and hands it to the job."""

import asyncio
import re
import shutil
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from huerto.agents.arena import Arena
from huerto.agents.harness import Harness
from huerto.api.blocking import with_own_loop
from huerto.api.designing import corpus_named, open_writer
from huerto.api.keeping import general_text, kept_tasks, read_kept, store_kept
from huerto.api.playing import fitted, is_real, open_proposer
from huerto.api.programs import open_program
from huerto.api.rewarding import check_bonuses, rewards_for
from huerto.api.sourcing import find_tasks, open_projects, open_repos, tasks_from
from huerto.api.wiring import (
    Tools,
    Weights,
    harness_for,
    key_in,
    local_policy,
    open_teacher,
    open_tools,
    read_harness,
    write_harness,
)
from huerto.errors import InputError
from huerto.progress import Progress
from huerto.rewards.scoring import Rewards
from huerto.rewards.terms import Term
from huerto.settings import DEFAULT_SUITE, TrainSettings
from huerto.store.files import whole
from huerto.store.run import HARNESS_FILE, Run
from huerto.suite import Projects
from huerto.tasks import project_of, read_tasks, write_tasks
from huerto.tasks.wrappers import repositories, worlds_in
from huerto.training.demonstrations import Detours
from huerto.training.report import Report
from huerto.types import Setup, Task
from huerto.worlds import Worlds
from huerto.worlds.source import kind_of

RUNS = Path("runs")
_REPORT = TypeAdapter(Report)
_OF_THIS_CALL = {"out", "resume"}


@with_own_loop
def train(
    *,
    functions: Sequence[Callable[..., Any]] = (),
    terms: Sequence[Term] = (),
    detours: Detours | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Report:
    """Warm a model up, train it with RL and report on held-out tasks.

    Takes the fields of `TrainSettings`, `functions` as further tools, `terms` as further reward terms,
    and `detours` to vary the demonstrations.
    """
    started = time.monotonic()
    settings = _anchored(TrainSettings.of(options))
    for name, given in (("functions", functions), ("terms", terms)):
        if not isinstance(given, list | tuple) or not all(map(callable, given)):
            raise InputError(f"{name}={given!r} must be a list of functions. Put each in the brackets.")
    path = settings.out or (_newest_run() if settings.resume else RUNS / f"{datetime.now():%Y%m%d-%H%M%S}")
    # A kill in the first moment leaves no run, and --resume then starts it.
    is_new = not settings.resume or (not path.exists() and settings.model_fields_set > _OF_THIS_CALL)
    if is_new:
        Run.create(path, settings.model_dump(mode="json", exclude=_OF_THIS_CALL))
    if Run.is_live(path):
        raise InputError(
            f"{path} is a gateway's run. To train further, give it as --model, with a new --out."
        )
    with Run.open(path, write=True) as run:
        _check_unchanged(settings, run)
        report = path / "report.json"
        if not report.exists():
            try:
                stored = TrainSettings.of(dict(run.settings))
                rewards = rewards_for(stored, terms)
                with open_tools(stored, functions) as tools:
                    finished = _complete(
                        stored, run, tools, rewards, detours, progress or Progress(), started
                    )
            except InputError:
                if is_new and not (path / HARNESS_FILE).exists():
                    shutil.rmtree(path)  # it holds only the settings that were refused
                raise
            with whole(report) as scratch:
                scratch.write_bytes(_REPORT.dump_json(finished, indent=2))
        return _REPORT.validate_json(report.read_bytes())


def _complete(
    settings: TrainSettings,
    run: Run,
    tools: Tools,
    rewards: Rewards,
    detours: Detours | None,
    progress: Progress,
    started: float,
) -> Report:
    corpus = corpus_named(settings.corpus) if settings.corpus else None
    key_in(settings.designer_key_env, "--designer-key-env")
    with open_projects(settings, progress) as projects:
        if (harness := read_harness(run.path)) is None:
            harness, download_s = _prepare(settings, run, projects, tools, rewards, progress)
            started += download_s
        tasks = read_tasks(run.path / "tasks.jsonl")
        if not harness.once_had(began_with := run.latest("harness")):
            raise InputError(f"The harness of {run.path} is not the one that it began with. Start a new run.")
        if harness.fingerprint != began_with:
            progress.say(f"huerto's harness was revised: {began_with} goes on as {harness.fingerprint}.")
        stored = settings.model_copy(update={"skills": None})  # the harness holds them by now
        if harness_for(stored, harness, harness.syntax, tools).user_tools != harness.user_tools:
            raise InputError(
                f"The tools are not those that {run.path} began with. Restore them, or start a new run."
            )
        if sorted(rewards.user_terms) != (terms := run.latest("terms") or []):
            raise InputError(
                f"{run.path} began with the reward terms {terms}. Give those, or start a new run."
            )
        for repo, digest in _digests([*kept_tasks(run), *tasks], projects).items():
            if run.latest("repositories")[repo] != digest:
                raise InputError(f"{repo} has changed since the run began. Restore it, or start a new run.")
        counts = Counter(task.split for task in tasks)
        progress.say(
            f"{run.path}: {counts['train']} training, {counts['validation']} validation "
            f"and {counts['held_out']} held-out tasks"
        )
        from huerto.training.job import Job  # brings torch, so bad input is refused first
        from huerto.training.plot import Plot
        from huerto.training.recipe import Recipe
        from huerto.training.retention import Kept

        async def complete(arena: Arena) -> Report:
            async with (
                open_teacher(settings, arena.harness.syntax) as teacher,
                open_program(settings) as program,
                open_proposer(settings) as propose,
                open_writer(settings) as writer,
            ):
                arena = replace(arena, program=program)
                kept = [Kept(*suite) for suite in read_kept(run, arena)]
                recipe = Recipe(settings, arena, tasks, kept, general_text(run), teacher, detours, propose)
                if settings.grow:
                    recipe = replace(recipe, plot=Plot(run, corpus, writer))
                return await Job(recipe, run, progress, started).complete()

        return asyncio.run(complete(Arena(harness, projects, tools, rewards)))


def _digests(tasks: Sequence[Task], projects: Projects) -> dict[str, str]:
    """Of the folders and environments that a user can change meanwhile."""
    live = {
        task.spec.repo: task for task in repositories(tasks) if task.spec.repo and not task.spec.setup.commit
    }
    sources = {world.source for task in tasks for world in worlds_in(task)}
    files = {name: source.text for name in sources if (source := Worlds.of(projects).source(name)).file}
    return {repo: project_of(projects, task).base.digest for repo, task in live.items()} | {
        name: sha256(text.encode()).hexdigest() for name, text in files.items()
    }


def _prepare(
    settings: TrainSettings, run: Run, projects: Projects, tools: Tools, rewards: Rewards, progress: Progress
) -> tuple[Harness, float]:
    """Stores the tasks and then the harness. Also returns the seconds spent on fetching the model."""
    if settings.repo:
        count = settings.in_proportion(90, least=300)
        get_tasks = tasks_from(
            open_repos(settings.repo, settings.setup, projects), progress, settings.chosen_kinds, count
        )
    else:
        get_tasks = find_tasks(settings.tasks or DEFAULT_SUITE, projects, worlds=settings)
    progress.show("loading the model", 0)
    weights, before = Weights.find(settings.model), time.monotonic()
    if weights.lora_rank and settings.lora_rank not in (None, weights.lora_rank):
        raise InputError(
            f"--model {settings.model} is an adapter of rank {weights.lora_rank}, and --lora-rank is "
            f"{settings.lora_rank}. Give that rank, or `huerto export` it and train the exported model."
        )
    policy, harness = local_policy(weights, settings, tools, progress)
    download_s = time.monotonic() - before
    if settings.lora_rank is None:
        from huerto.model.loading import rank_for

        run.note("lora_rank", rank := rank_for(policy.engine.model.module))
        if rank and not weights.lora_rank:
            progress.say(f"The model is too large to tune whole here, so an adapter of rank {rank} learns.")
    if settings.train_embeddings and (run.latest("lora_rank") or settings.lora_rank):
        progress.say("An adapter learns, so --train-embeddings has no effect.")
    del policy
    if harness.temperature == 0:
        raise InputError("--temperature 0 makes every rollout the same, so RL would learn nothing. Raise it.")
    check_bonuses(rewards, harness)
    _check_splits(tasks := get_tasks())
    arena = asyncio.run(
        fitted(Arena(harness, projects, tools), settings, [t for t in tasks if t.split != "held_out"])
    )
    harness = arena.harness
    if settings.credit == "tree" and any(is_real(arena, task) for task in tasks):
        raise InputError(
            "--credit tree forks episodes, and a real system is never forked. Use another credit."
        )
    store_kept(settings, run, harness, tasks, projects)
    run.note("terms", sorted(rewards.user_terms))
    write_tasks(run.path / "tasks.jsonl", tasks)
    run.note("repositories", _digests([*kept_tasks(run), *tasks], projects))
    run.note("base", weights.name)
    run.note("harness", harness.fingerprint)
    write_harness(run.path, harness)
    return harness, download_s


def _anchored(settings: TrainSettings) -> TrainSettings:
    """With absolute paths, so that the run can be resumed from any folder."""
    if settings.repo and settings.tasks:
        raise InputError("--repo and --tasks each say where the tasks come from. Give one of them.")
    changes: dict[str, Any] = {"repo": [repo.resolve() for repo in settings.repo]} if settings.repo else {}
    if not settings.repo and (settings.kinds or settings.setup != Setup()):
        raise InputError(
            "--kinds, --include, --tests, --service and their like say how tasks are made from --repo. "
            "Add --repo, or give them to `huerto tasks make`."
        )
    for key in {"tool", "reward", "keep"} & settings.model_fields_set:
        names = getattr(settings, key)
        named = {n for n in names if key == "keep" and (n == DEFAULT_SUITE or kind_of(n))}
        changes[key] = [n if n in named else str(Path(n).absolute()) for n in names]
    if settings.general_text:
        changes["general_text"] = settings.general_text.absolute()
    if file := re.fullmatch(r"(.*\.py)(:\w+)", settings.tasks or ""):
        changes["tasks"] = f"{Path(file[1]).absolute()}{file[2]}"
    for key in ("tasks", "model", "python"):
        value = getattr(settings, key)
        if value and Path(value).exists() and (key, value) != ("tasks", DEFAULT_SUITE):
            changes[key] = str(Path(value).absolute())
    return settings.model_copy(update=changes)


def _newest_run() -> Path:
    runs = [
        header.parent for header in sorted(RUNS.glob("*/run.json"), key=lambda path: path.stat().st_mtime)
    ]
    if not (runs := [run for run in runs if not Run.is_live(run)]):
        raise InputError(f"There is no run under {RUNS}/ to resume. Name its folder with --out.")
    return runs[-1]


def _check_unchanged(settings: TrainSettings, run: Run) -> None:
    given = settings.model_dump(mode="json", include=settings.model_fields_set - _OF_THIS_CALL)
    stored = TrainSettings.of(dict(run.settings)).model_dump(mode="json")
    for key, value in given.items():
        if value != stored[key]:
            raise InputError(
                f"--{key.replace('_', '-')} is {value!r}, but {run.path} began with {stored[key]!r}. "
                f"Leave it out, or train further with --model {run.path} and a new --out."
            )


def _check_splits(tasks: Sequence[Task]) -> None:
    if missing := {"train", "validation", "held_out"} - {task.split for task in tasks}:
        raise InputError(
            f"None of the {len(tasks)} tasks has the split {min(missing)!r}, and training needs all three. "
            "Use a repository with more tested functions, or give the file's rows a `split`."
        )
