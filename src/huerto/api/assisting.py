"""`agent`: one request, worked on in a private copy of the user's folder."""

import asyncio
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from huerto.agents.loop import run_episode
from huerto.api.blocking import with_own_loop
from huerto.api.wiring import open_policy
from huerto.envs.repository import RepositoryEnv
from huerto.errors import HuertoError, InputError
from huerto.progress import Progress
from huerto.sandbox import Base, Interpreter, Sandbox, Workspace, open_sandbox
from huerto.settings import AgentSettings
from huerto.suite import Suite
from huerto.tools.desk import Room
from huerto.tools.testing import PASSED
from huerto.types import Episode, Message


@dataclass(frozen=True)
class Work:
    patch: str
    turns: int
    ended: str
    harness: str
    tests_pass: bool | None  # None if the agent did not run them after its last change
    applied: bool = False

    @property
    def is_failed_try(self) -> bool:
        """The agent was stopped with changes that it had just seen fail."""
        return self.tests_pass is False and self.ended != "finished"


@with_own_loop
def agent(
    request: str,
    *,
    watch: Callable[[Message], None] | None = None,
    confirm: Callable[[Work], bool] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Work:
    """Work on a request. Takes the fields of `AgentSettings`.

    The folder is written only with `apply`, or if `confirm` says yes. `watch` is given each message.
    """
    settings = AgentSettings.of(options)
    if not request.strip():
        raise InputError("The request is empty. Say what to do, such as the name of a test to make pass.")
    if not settings.repo.is_dir():
        raise InputError(f"--repo {settings.repo} is not a folder. Name the root of the repository.")
    work = asyncio.run(_work(request, settings, watch, progress or Progress()))
    if work.patch and ((settings.apply and not work.is_failed_try) or (confirm and confirm(work))):
        _apply(work.patch, settings.repo)
        return replace(work, applied=True)
    return work


async def _work(
    request: str, settings: AgentSettings, watch: Callable[[Message], None] | None, progress: Progress
) -> Work:
    interpreter, sandbox = Interpreter.find(settings.repo, settings.python), open_sandbox(settings.sandbox)
    base = Base.snapshot(settings.repo)
    async with open_policy(settings, progress) as (policy, harness):
        with _suite_on_demand(base, settings.python, sandbox) as suite:
            room = Room(request, sandbox, interpreter, suite, harness.max_output_chars)
            env = RepositoryEnv(room, Workspace(base), harness.tools)
            episode = await run_episode(policy, env, harness, id=f"agent/{settings.seed}", watch=watch)
    if episode.ended == "error" and episode.score:
        raise HuertoError(episode.score.reason + (f"\n{_kept(env.patch())}" if env.patch() else ""))
    return Work(env.patch(), len(episode.turns), episode.ended, episode.harness, _tests_pass(episode))


def _tests_pass(episode: Episode) -> bool | None:
    for message in reversed(episode.messages):
        tool = message.calls[0].name if message.role == "tool" and not message.refused else None
        if tool == "test":
            return message.text == PASSED
        if tool in ("edit", "undo", "terminal"):
            break
    return None


@contextmanager
def _suite_on_demand(base: Base, python: str | None, sandbox: Sandbox) -> Iterator[Callable[[], Suite]]:
    opened: list[Suite] = []
    lock = threading.Lock()

    def suite() -> Suite:
        with lock:
            if not opened:
                opened.append(
                    stack.enter_context(Suite.open(base.origin, python=python, sandbox=sandbox, quick=False))
                )
        if opened[0].base.digest != base.digest:
            raise InputError("the user has changed the folder since this work began")
        return opened[0]

    with ExitStack() as stack:
        yield suite


def _apply(patch: str, repo: Path) -> None:
    """All of the patch or none, and never over a change that the user has made meanwhile."""
    # Inside a larger checkout, git would skip the patch's paths in silence. So it is told that there is none.
    done = subprocess.run(
        ["git", "apply", "--whitespace=nowarn"],
        input=os.fsencode(patch),
        cwd=repo,
        env=os.environ | {"GIT_DIR": os.devnull},
        capture_output=True,
    )
    if done.returncode:
        raise HuertoError(
            f"The changes no longer fit {repo}: {os.fsdecode(done.stderr).strip()}\n{_kept(patch)}"
        )


def _kept(patch: str) -> str:
    with tempfile.NamedTemporaryFile(prefix="huerto-", suffix=".patch", delete=False) as file:
        file.write(os.fsencode(patch))
    return f"Your folder is untouched, and the agent's changes are in {file.name}."
