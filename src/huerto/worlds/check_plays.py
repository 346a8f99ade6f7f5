"""Episodes that the check plays, and their records."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, Protocol

from huerto.jobs import together
from huerto.types import Call, World
from huerto.worlds.about import ACT, WorldFault
from huerto.worlds.env import TextEnv
from huerto.worlds.worlds import Worlds

MAX_SOLUTION_TURNS = 200
_AT_ONCE = 3  # so many, each at its limit of memory, fit in one sandbox


@dataclass(frozen=True)
class Play:
    seed: int
    seen: tuple[str, ...]  # the first observation, then one for each call
    calls: tuple[Call, ...] = ()
    rewards: tuple[float, ...] = ()
    is_over: bool = False
    is_won: bool = False


Chooser = Callable[[Play], Call | None]  # None stops


def script(calls: Sequence[Call]) -> Chooser:
    return lambda play: calls[len(play.calls)] if len(play.calls) < len(calls) else None


def shown(call: Call) -> str:
    text = repr(call.arguments["action"]) if call.name == ACT.name else f"{call.name}({dict(call.arguments)})"
    return text if len(text) <= 60 else f"{text[:57]}..."


def on_seed(fault: WorldFault, seed: int) -> WorldFault:
    return type(fault)(fault.kind, f"{fault} The seed was {seed}.")


def at_action(fault: WorldFault, play: Play, call: Call) -> WorldFault:
    return type(fault)(fault.kind, f"{fault} Action {len(play.calls) + 1} was {shown(call)}.")


class Table(Protocol):
    """Where one environment is played. Any number of episodes may be asked for at once."""

    worlds: Worlds
    world: World

    async def play(self, seed: int, choose: Chooser, turns: int) -> Play: ...

    async def solve(self, seed: int) -> Play: ...

    async def forked(self, play: Play, stray: Call) -> tuple[Play, Play]:
        """A fork and its original each end the play from its middle, once another fork has strayed."""


class ProcessTable:
    """A `Table` with a process for each episode."""

    def __init__(self, worlds: Worlds, world: World) -> None:
        self.worlds, self.world, self._seats = worlds, world, asyncio.Semaphore(_AT_ONCE)

    async def play(self, seed: int, choose: Chooser, turns: int) -> Play:
        async with self._opened(seed) as (env, play):
            return await _go_on(env, play, choose, turns)

    async def solve(self, seed: int) -> Play:
        async with self._opened(seed) as (env, play):
            while len(play.calls) < MAX_SOLUTION_TURNS and (turn := await env.solution()):
                play = await _step(env, play, turn[0])
            return play

    async def forked(self, play: Play, stray: Call) -> tuple[Play, Play]:
        choose, turns = script(play.calls), len(play.calls)
        async with self._opened(play.seed) as (env, start):
            half = await _go_on(env, start, choose, turns // 2)
            async with self._closing(env.fork()) as other:
                await _step(other, half, stray)
            async with self._closing(env.fork()) as twin:
                return await _go_on(twin, half, choose, turns), await _go_on(env, half, choose, turns)

    @asynccontextmanager
    async def _opened(self, seed: int) -> AsyncIterator[tuple[TextEnv, Play]]:
        try:
            async with self._seats, self._closing(self.worlds.env(replace(self.world, seed=seed))) as env:
                yield env, Play(seed, (await env.reset(),))
        except WorldFault as fault:
            raise on_seed(fault, seed) from None

    @asynccontextmanager
    async def _closing(self, env: TextEnv) -> AsyncIterator[TextEnv]:
        try:
            yield env
        finally:
            began = time.monotonic()
            await env.close()
        # An episode only gives up on it in silence, which would cost a time-out for each.
        if time.monotonic() - began >= (most_s := self.worlds.step_s):
            raise WorldFault(
                "timeout", f"close() took over {most_s:g} s. Look for an endless loop or a wait."
            )


async def each_of[A, T](job: Callable[[A], Coroutine[Any, Any, T]], items: Iterable[A]) -> list[T]:
    """The first failure cancels the rest, so a hang is waited for once."""
    return await together(map(job, items))


async def _go_on(env: TextEnv, play: Play, choose: Chooser, turns: int) -> Play:
    while not play.is_over and len(play.calls) < turns and (call := choose(play)):
        play = await _step(env, play, call)
    return play


async def _step(env: TextEnv, play: Play, call: Call) -> Play:
    try:
        [result] = (await env.step([call])).results
    except WorldFault as fault:
        raise at_action(fault, play, call) from None
    seen, calls = (*play.seen, result.text), (*play.calls, call)
    return Play(play.seed, seen, calls, tuple(env.rewards), env.is_over, bool((await env.score()).success))
