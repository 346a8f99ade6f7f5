"""Plays a task with the user's own agent program: in the sandbox, with a route to a gateway alone."""

import asyncio
import os
import random
import secrets
import socket
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field, replace

from huerto.agents.harness import Harness
from huerto.envs.repository import RepositoryEnv
from huerto.errors import HuertoError, InputError
from huerto.gateway.command import Command
from huerto.gateway.exchange import Ask, Refusal, Reply
from huerto.gateway.gateway import AUTO, Gateway
from huerto.gateway.joining import Caller, Thread
from huerto.gateway.routes import Routes
from huerto.gateway.server import listening
from huerto.policies.local import LocalPolicy
from huerto.sandbox import Completed, Limits
from huerto.sandbox.scratch import scratch
from huerto.store.records import Record, conversation
from huerto.tools.desk import shorten
from huerto.types import Episode, Policy, Score

_MEMORY_MB = 4096
_SHOWN_CHARS = 1500


@dataclass
class _Seat:
    """One episode's side of the gateway."""

    policy_of_it: LocalPolicy
    harness: Harness
    seeds: random.Random
    records: list[Record] = field(default_factory=list)
    requests: int = 0
    waited_s: float = 0  # for the model
    refusal: str = ""
    failure: str = ""  # of ours

    def begin(self, user: str, model: str) -> Thread:
        return Thread(user, AUTO)

    def keeps(self, thread: Thread, model: str) -> bool:
        return True

    async def policy(self, version: str) -> LocalPolicy:
        return self.policy_of_it

    def __post_init__(self) -> None:
        self._gateway = Gateway(self, lambda _, record: self.records.append(record), is_live=False)

    async def answer(self, ask: Ask, caller: Caller, prefix: str) -> AsyncGenerator[Reply | str]:
        """The harness decides how tokens are drawn, since many programs ask for a temperature of 0."""
        h, started = self.harness, time.monotonic()
        if self.requests >= h.max_turns:
            raise Refusal(401, f"The episode has had its {h.max_turns} turns.")  # which no client tries again
        self.requests += bool(prefix)
        most = min(ask.max_tokens or h.max_turn_tokens, h.max_turn_tokens)
        ask = replace(
            ask, temperature=h.temperature, top_p=h.top_p, max_tokens=most, seed=self.seeds.getrandbits(63)
        )
        try:
            async with aclosing(self._gateway.answer(ask, replace(caller, user=""), prefix)) as pieces:
                async for piece in pieces:
                    yield piece
        except Refusal as refusal:
            self.refusal = str(refusal)
            raise
        except Exception as error:
            self.failure = f"The gateway failed: {error}"
            raise
        finally:
            self.waited_s += time.monotonic() - started


class Program:
    def __init__(
        self, command: Command, timeout_s: float, at_once: int, on_start: Callable[[], None] | None = None
    ) -> None:
        """`on_start` runs in each thread that starts sandboxes."""
        self._command, self._timeout_s = command, timeout_s
        self._threads = ThreadPoolExecutor(at_once, "programs", on_start)
        self._seats: dict[str, _Seat] = {}
        self._socket = scratch().new_folder("gateway-") / "socket"
        self._has_called = False

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        folder = os.open(self._socket.parent, os.O_PATH)  # a socket's path must be short
        with socket.socket(socket.AF_UNIX) as bound:
            bound.bind(f"/proc/self/fd/{folder}/{self._socket.name}")
            os.close(folder)
            bound.listen()
            try:
                async with listening(Routes(self._answer).app(), bound):
                    yield
            finally:
                self._threads.shutdown(wait=False, cancel_futures=True)

    async def play(self, policy: Policy, env: RepositoryEnv, harness: Harness, id: str) -> Episode:
        if not isinstance(policy, LocalPolicy):
            raise InputError("--agent needs a model in huerto's own engine. Give a hub id or a folder.")
        key, seat = secrets.token_hex(12), _Seat(policy, harness, random.Random(id))
        self._seats[key] = seat
        try:
            ended, score = await self._run(env, seat, key)
        except InputError:
            raise
        except HuertoError as error:
            ended, score = "error", Score.unscored(str(error))
        finally:
            del self._seats[key]
        return Episode(id, "", harness.fingerprint, conversation(seat.records), score=score, ended=ended)

    async def _run(self, env: RepositoryEnv, seat: _Seat, key: str) -> tuple[str, Score]:
        limits = Limits(self._timeout_s, _MEMORY_MB, gateway=str(self._socket))
        done, workspace = await asyncio.get_running_loop().run_in_executor(
            self._threads, self._command.run, env.room, key, limits
        )
        if seat.failure:
            raise HuertoError(seat.failure)
        if not seat.records:
            problem = _silence(done, seat.refusal)
            raise HuertoError(problem) if self._has_called or seat.refusal else InputError(problem)
        self._has_called = True
        if done.timed_out and seat.waited_s > self._timeout_s / 2:
            raise HuertoError(
                "The program ran out of time, mostly waiting for the model. Raise --agent-timeout."
            )
        env.hand_in(workspace, seat.records[-1].turn.text)
        is_spent = seat.requests >= seat.harness.max_turns and done.exit_code
        return "time limit" if done.timed_out else "turn limit" if is_spent else "finished", await env.score()

    def _answer(self, ask: Ask, caller: Caller, prefix: str) -> AsyncGenerator[Reply | str]:
        if seat := self._seats.get(caller.episode):
            return seat.answer(ask, caller, prefix)
        raise Refusal(
            401, "No episode has this key. Take the base URL from OPENAI_BASE_URL or ANTHROPIC_BASE_URL."
        )


def _silence(done: Completed, refusal: str) -> str:
    end = "ran out of time" if done.timed_out else f"ended with status {done.exit_code}"
    advice = refusal or (
        "It must take its base URL from OPENAI_BASE_URL, ANTHROPIC_BASE_URL or {url}, and can read only "
        "what the command or --agent-path names."
    )
    output = shorten(done.output, _SHOWN_CHARS)
    return f"The --agent program {end} without a reply from the model. {advice}\n{output}"
