"""`agent`: requests, worked on in a private copy of the user's folder."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

from huerto.agents.arena import Arena
from huerto.agents.loop import Conversation, run_episode
from huerto.api.approval import Approval
from huerto.api.blocking import with_own_loop
from huerto.api.checkout import Checkout
from huerto.api.wiring import open_policy, open_tools
from huerto.envs.repository import RepositoryEnv
from huerto.envs.users import simulated_user
from huerto.errors import HuertoError, InputError, Terminated
from huerto.policies.endpoint import EndpointPolicy
from huerto.progress import Progress
from huerto.sandbox import open_sandbox
from huerto.sandbox.scratch import scratch
from huerto.settings import AgentSettings
from huerto.suite import Project, Projects
from huerto.tools.testing import PASSED
from huerto.types import Message, Policy

INTERRUPTED = "interrupted"
_WAKE_EVERY_S = 0.1


@dataclass(frozen=True)
class Work:
    patch: str
    turns: int
    ended: str
    harness: str
    tests_pass: bool | None  # None if the agent did not run them after its last change
    applied: bool = False  # all of the patch was written
    answer: str = ""  # the agent's last words
    files: dict[str, str] = field(default_factory=dict)  # each one's part of the patch
    written: tuple[str, ...] = ()

    @property
    def is_failed_try(self) -> bool:
        """The agent was stopped in the middle, or with changes that it had just seen fail."""
        return self.ended == INTERRUPTED or (self.tests_pass is False and self.ended != "finished")


@with_own_loop
def agent(
    request: str,
    *,
    watch: Callable[[Message], None] | None = None,
    stream: Callable[[str], None] | None = None,
    ask: Callable[[str], str] | None = None,
    confirm: Callable[[Work], bool | Collection[str]] | None = None,
    follow_up: Callable[[Work], str | None] | None = None,
    functions: Sequence[Callable[..., Any]] = (),
    progress: Progress | None = None,
    **options: Any,
) -> Work:
    """Work on a request, and on each that `follow_up` then gives. Takes the fields of `AgentSettings`.

    The folder is written only with `apply`, or if `confirm` says yes or names files. `watch` is given each
    message, and `stream` the policy's text as it comes. `ask` answers the agent's questions.
    """
    settings, progress = AgentSettings.of(options), progress or Progress()
    if not request.strip():
        raise InputError("The request is empty. Say what to do, such as the name of a test to make pass.")
    if not settings.repo.is_dir():
        raise InputError(f"--repo {settings.repo} is not a folder. Name the root of the repository.")
    with ExitStack() as stack:
        sandbox, build_env = open_sandbox(settings.sandbox), bool(settings.build_env)
        projects = stack.enter_context(
            Projects(settings.python, sandbox, quick=False, build_env=build_env, progress=progress)
        )
        project, tools = (
            projects(settings.repo, settings.setup),
            stack.enter_context(open_tools(settings, functions)),
        )
        runner, opened = stack.enter_context(asyncio.Runner()), AsyncExitStack()
        stack.callback(lambda: runner.run(opened.aclose()))
        policy, harness = runner.run(
            opened.enter_async_context(open_policy(settings, tools, progress, stream))
        )
        session = _Session(
            runner, policy, Arena(harness, projects, tools), project, settings.seed, watch, ask
        )
        checkout, approval = session.checkout, None
        if isinstance(policy, EndpointPolicy):
            policy.name_episode()
            approval = Approval(policy, progress) if confirm and not settings.apply else None
        try:
            while True:
                work = session.work_on(request, may_stop=follow_up is not None)
                is_due = work.patch and settings.apply and not work.is_failed_try
                paths = _chosen(work, is_due or (work.patch and confirm and confirm(work)))
                checkout.write(paths)
                if approval:
                    runner.run(approval.report(work.files, paths))
                work = replace(work, applied=bool(paths) and len(paths) == len(work.files), written=paths)
                if not (request := (follow_up and follow_up(work)) or "").strip():
                    return work
                checkout.refresh(progress)
        except (HuertoError, KeyboardInterrupt) as stop:
            raise type(stop)(f"{stop}\n{checkout.keep()}".strip()) from None
        except Exception as error:
            error.add_note(checkout.keep())
            raise


class _Session:
    """One conversation. Changes that were not written stay in the agent's copy for the next request."""

    def __init__(
        self,
        runner: asyncio.Runner,
        policy: Policy,
        arena: Arena,
        project: Project,
        seed: int,
        watch: Callable[[Message], None] | None,
        ask: Callable[[str], str] | None,
    ) -> None:
        self.checkout = Checkout(project.site)
        self._runner, self._policy, self._arena, self._project = runner, policy, arena, project
        self._watch, self._ask = watch, ask or simulated_user(None)
        self._conversation = Conversation()
        self._edited: set[str] = set()
        self._id = f"agent/{seed}"
        self._wake()

    def _wake(self) -> None:
        """A signal that lands on another thread does not wake a waiting loop, and Ctrl-C must not wait."""
        self._runner.get_loop().call_later(_WAKE_EVERY_S, self._wake)

    def work_on(self, request: str, *, may_stop: bool) -> Work:
        """With `may_stop`, an interrupt ends this request only."""
        harness, checkout, messages = self._arena.harness, self.checkout, list[Message]()
        env = RepositoryEnv(self._arena.room(request, self._project, checkout.agents, self._ask))

        def watch(message: Message) -> None:
            messages.append(message)
            if self._watch:
                self._watch(message)

        self._runner.get_loop().set_default_executor(threads := ThreadPoolExecutor())
        try:
            playing = run_episode(
                self._policy, env, harness, id=self._id, watch=watch, conversation=self._conversation
            )
            episode = self._runner.run(playing)
            if (ended := episode.ended) == "error" and episode.score:
                raise HuertoError(episode.score.reason)
        except KeyboardInterrupt as interrupt:
            with scratch().halt():
                threads.shutdown(cancel_futures=True)
            if isinstance(interrupt, Terminated) or not may_stop:
                raise
            ended = INTERRUPTED
        finally:
            checkout.agents = env.desk.workspace
            self._id += "+"
        self._edited |= {
            c.arguments["path"] for m in messages for c in m.calls if c.name == "edit" and not c.error
        }
        files = checkout.changes(self._edited)
        turns = [message.turn for message in messages if message.turn]
        return Work(
            "".join(files.values()),
            len(turns),
            ended,
            harness.fingerprint,
            _tests_pass(messages),
            answer=env.desk.answer,
            files=files,
        )


def _chosen(work: Work, answer: object) -> tuple[str, ...]:
    if isinstance(answer, Collection) and not isinstance(answer, str):
        return tuple(path for path in work.files if path in answer)
    return (
        (answer,) if isinstance(answer, str) and answer in work.files else tuple(work.files if answer else ())
    )


def _tests_pass(messages: Sequence[Message]) -> bool | None:
    for message in reversed(messages):
        tool = message.calls[0].name if message.role == "tool" and not message.refused else None
        if tool == "test":
            return message.text == PASSED
        if tool in ("edit", "undo", "terminal"):
            break
    return None
