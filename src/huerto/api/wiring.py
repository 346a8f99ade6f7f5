"""Turns the names that users give into tasks, harnesses and policies."""

import json
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import httpx
from pydantic import TypeAdapter

from huerto.agents.harness import Harness
from huerto.errors import InputError
from huerto.policies.endpoint import EndpointPolicy
from huerto.progress import Progress
from huerto.sandbox import open_sandbox
from huerto.settings import HarnessSettings, PolicySettings, Settings
from huerto.store.run import Run
from huerto.tasks import Suites, broken_workspace, make_tasks, read_tasks
from huerto.types import Policy, Syntax, Task

if TYPE_CHECKING:
    from huerto.policies.local import LocalPolicy

BUNDLED = Path(__file__).parent.parent / "bundled"
HARNESS_FILE = "harness.json"
HARNESS = TypeAdapter(Harness)


def open_suites(settings: Settings) -> Suites:
    return Suites(settings.python, open_sandbox(settings.sandbox))


def check_writable(path: Path, read: Callable[[Path], object]) -> None:
    """So that long work does not end with nowhere to go. Only a file that `read` takes is replaced."""
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if path.is_dir() or not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(
            f"--out {path} cannot be written as a file. Name a file in a folder that you can write."
        )
    if path.is_file() and any(map(Run.is_at, path.resolve().parents)):
        raise InputError(f"--out {path} is a part of a run, and stays as it is. Name another file.")
    try:
        if path.is_file() and path.stat().st_size:
            read(path)
    except InputError:
        raise InputError(
            f"--out {path} holds something else, and stays as it is. Name another file."
        ) from None


def tasks_from(
    repos: Sequence[Path], suites: Suites, progress: Progress, count: int | None = None, seed: int = 0
) -> Callable[[], list[Task]]:
    """Checks the repositories now, by running their tests, and gives the way to make their tasks."""
    for repo in repos:
        if not repo.is_dir():
            raise InputError(f"{repo} is not a folder. Name the root of a Python repository with tests.")
    progress.show("running the tests", 0)
    opened = [suites(str(repo)) for repo in dict.fromkeys(repo.resolve() for repo in repos)]
    for suite in opened:
        if left_out := len(suite.left_out):
            progress.say(
                f"{suite.base.origin.name}: left out {left_out} tests that fail already, flake or are slow"
            )
    return lambda: make_tasks(
        opened,
        count=count,
        seed=seed,
        progress=lambda done, total: progress.show("making tasks", done / max(total, 1)),
    )


def find_tasks(name: str, suites: Suites, progress: Progress) -> Callable[[], list[Task]]:
    """Checks a bundled suite's name or a file now, and gives the way to its tasks, which may take long."""
    bundled = {folder.name: folder for folder in BUNDLED.iterdir()}
    if name in bundled:
        return tasks_from([bundled[name]], suites, progress)
    if not Path(name).is_file():
        raise InputError(f"The tasks {name!r} are neither a file nor a bundled suite ({', '.join(bundled)}).")
    tasks = read_tasks(Path(name))
    for task in tasks:
        broken_workspace(suites(task.spec.repo), task)
    return lambda: tasks


@dataclass(frozen=True)
class Weights:
    """What transformers should load, and the harness that it was trained in if huerto trained it."""

    name: str
    harness: Harness | None

    @classmethod
    def find(cls, name: str) -> "Weights":
        path = Path(name)
        if Run.is_at(path):
            with Run.open(path) as run:
                promoted = run.latest("promoted")
                if promoted is None:
                    raise InputError(
                        f"The run {name} has promoted no checkpoint yet. Wait for it, or --resume it."
                    )
                name = run.latest("base") if promoted == "base" else str(run.checkpoint(promoted).resolve())
        elif path.exists():
            name = str(path.resolve())
        return cls(name, read_harness(path))

    @property
    def lora_rank(self) -> int:
        """0, unless the weights are an adapter."""
        path = Path(self.name, "adapter_config.json")
        return int(json.loads(path.read_bytes())["r"]) if path.is_file() else 0


def read_harness(folder: Path) -> Harness | None:
    path = folder / HARNESS_FILE
    try:
        return HARNESS.validate_json(path.read_bytes()) if path.is_file() else None
    except ValueError as error:
        raise InputError(f"{path} is not a harness as huerto writes it: {error}") from None


def harness_for(settings: HarnessSettings, trained_in: Harness | None, syntax: Syntax) -> Harness:
    harness = trained_in if trained_in and trained_in.syntax == syntax else Harness.for_syntax(syntax)
    given = {f.name: value for f in fields(Harness) if (value := getattr(settings, f.name, None)) is not None}
    if given.get("mask") and syntax == "native":
        raise InputError(
            "--mask needs the compact syntax, and this policy uses its native one. Add --syntax compact."
        )
    return replace(harness, **given)


@asynccontextmanager
async def open_policy(settings: PolicySettings, progress: Progress) -> AsyncIterator[tuple[Policy, Harness]]:
    if not settings.policy.startswith(("http://", "https://")):
        yield local_policy(Weights.find(settings.policy), settings, progress)
        return
    if settings.mask:
        raise InputError("--mask needs huerto's own engine, and this policy is an endpoint. Leave it out.")
    key = os.environ.get(settings.api_key_env, "").strip() if settings.api_key_env else None
    if key == "":
        raise InputError(
            f"--api-key-env names {settings.api_key_env}, which is not set. Export the key in it."
        )
    syntax = settings.syntax or "native"
    # Each redraw would be another request, perhaps a paid one, and a rewind is of no use without them.
    plain = replace(Harness.for_syntax(syntax), mask=False, max_redraws=0, rewind=False)
    harness = harness_for(settings, plain, syntax)
    async with httpx.AsyncClient() as client:
        yield EndpointPolicy(client, settings.policy, harness.syntax, key), harness


def local_policy(
    weights: Weights, settings: HarnessSettings, progress: Progress
) -> tuple["LocalPolicy", Harness]:
    # torch takes seconds to import, and only a local model needs it.
    from huerto.model.loading import load_model
    from huerto.policies.local import LocalPolicy

    syntax = settings.syntax or (weights.harness.syntax if weights.harness else None)
    model = load_model(weights.name, settings.dtype)
    if model.slow_reason:
        progress.say(
            f"{model.name} takes the slow path, one rollout at a time, because {model.slow_reason}. "
            "Its results are exact."
        )
    policy = LocalPolicy.of(model, syntax)
    harness = harness_for(settings, weights.harness, policy.chat.syntax)
    return replace(policy, mask=harness.mask), harness
