"""`train`: checks what it was given, prepares a run folder, and hands it to the job."""

import asyncio
import shutil
import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from huerto.agents.arena import Arena
from huerto.agents.harness import Harness
from huerto.api.blocking import with_own_loop
from huerto.api.wiring import (
    HARNESS,
    HARNESS_FILE,
    Weights,
    find_tasks,
    local_policy,
    open_suites,
    read_harness,
    tasks_from,
)
from huerto.errors import InputError
from huerto.progress import Progress
from huerto.settings import DEFAULT_SUITE, TrainSettings
from huerto.store.files import whole
from huerto.store.run import Run
from huerto.tasks import Suites, read_tasks, write_tasks
from huerto.training.report import Report
from huerto.types import Task

RUNS = Path("runs")
_REPORT = TypeAdapter(Report)
_OF_THIS_CALL = {"out", "resume"}


@with_own_loop
def train(*, progress: Progress | None = None, **options: Any) -> Report:
    """Warm a model up, train it with RL and report on held-out tasks. Takes the fields of `TrainSettings`."""
    started = time.monotonic()
    settings = _anchored(TrainSettings.of(options))
    path = settings.out or (_newest_run() if settings.resume else RUNS / f"{datetime.now():%Y%m%d-%H%M%S}")
    # A kill in the first moment leaves no run, and --resume then starts it.
    is_new = not settings.resume or (not path.exists() and settings.model_fields_set > _OF_THIS_CALL)
    if is_new:
        Run.create(path, settings.model_dump(mode="json", exclude=_OF_THIS_CALL))
    with Run.open(path, write=True) as run:
        _check_unchanged(settings, run)
        report = path / "report.json"
        if not report.exists():
            try:
                finished = _complete(
                    TrainSettings.of(dict(run.settings)), run, progress or Progress(), started
                )
            except InputError:
                if is_new and not (path / HARNESS_FILE).exists():
                    shutil.rmtree(path)  # it holds only the settings that were refused
                raise
            with whole(report) as scratch:
                scratch.write_bytes(_REPORT.dump_json(finished, indent=2))
        return _REPORT.validate_json(report.read_bytes())


def _complete(settings: TrainSettings, run: Run, progress: Progress, started: float) -> Report:
    with open_suites(settings) as suites:
        if (harness := read_harness(run.path)) is None:
            harness, download_s = _prepare(settings, run, suites, progress)
            started += download_s
        tasks = read_tasks(run.path / "tasks.jsonl")
        if not harness.once_had(began_with := run.latest("harness")):
            raise InputError(f"The harness of {run.path} is not the one that it began with. Start a new run.")
        if harness.fingerprint != began_with:
            progress.say(f"huerto's harness was revised: {began_with} goes on as {harness.fingerprint}.")
        for repo, digest in run.latest("repositories").items():
            if suites(repo).base.digest != digest:
                raise InputError(f"{repo} has changed since the run began. Restore it, or start a new run.")
        counts = Counter(task.split for task in tasks)
        progress.say(
            f"{run.path}: {counts['train']} training, {counts['validation']} validation "
            f"and {counts['held_out']} held-out tasks"
        )
        from huerto.training.job import Job  # brings torch, so bad input is refused first

        return asyncio.run(Job(settings, run, Arena(harness, suites), tasks, progress, started).complete())


def _prepare(settings: TrainSettings, run: Run, suites: Suites, progress: Progress) -> tuple[Harness, float]:
    """Stores the tasks and then the harness. Also returns the seconds spent on fetching the model."""
    if settings.repo:
        get_tasks = tasks_from(settings.repo, suites, progress, settings.in_proportion(90, least=300))
    else:
        get_tasks = find_tasks(settings.tasks or DEFAULT_SUITE, suites, progress)
    progress.show("loading the model", 0)
    weights, before = Weights.find(settings.model), time.monotonic()
    if weights.lora_rank and settings.lora_rank not in (None, weights.lora_rank):
        raise InputError(
            f"--model {settings.model} is an adapter of rank {weights.lora_rank}, and --lora-rank is "
            f"{settings.lora_rank}. Give that rank, or `huerto export` it and train the exported model."
        )
    policy, harness = local_policy(weights, settings, progress)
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
    _check_splits(tasks := get_tasks())
    write_tasks(run.path / "tasks.jsonl", tasks)
    run.note("repositories", {repo: suites(repo).base.digest for repo in {task.spec.repo for task in tasks}})
    run.note("base", weights.name)
    run.note("harness", harness.fingerprint)
    with whole(run.path / HARNESS_FILE) as scratch:
        scratch.write_bytes(HARNESS.dump_json(harness, indent=2))
    return harness, download_s


def _anchored(settings: TrainSettings) -> TrainSettings:
    """With absolute paths, so that the run can be resumed from any folder."""
    if settings.repo and settings.tasks:
        raise InputError("--repo and --tasks each say where the tasks come from. Give one of them.")
    changes: dict[str, Any] = {"repo": [repo.resolve() for repo in settings.repo]} if settings.repo else {}
    for key in ("tasks", "model", "python"):
        value = getattr(settings, key)
        if value and Path(value).exists() and (key, value) != ("tasks", DEFAULT_SUITE):
            changes[key] = str(Path(value).absolute())
    return settings.model_copy(update=changes)


def _newest_run() -> Path:
    runs = [
        header.parent for header in sorted(RUNS.glob("*/run.json"), key=lambda path: path.stat().st_mtime)
    ]
    if not runs:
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
