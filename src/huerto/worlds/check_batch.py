"""Episodes of a designed program. They share one process, and one request carries a move of each."""

from __future__ import annotations

import asyncio
import itertools
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from huerto.chat.calls import checked
from huerto.types import Call, World
from huerto.worlds.about import About, WorldFault
from huerto.worlds.check_plays import (
    MAX_SOLUTION_TURNS,
    Chooser,
    Play,
    ProcessTable,
    Table,
    at_action,
    on_seed,
)
from huerto.worlds.env import Answer, next_of
from huerto.worlds.instance import Instance
from huerto.worlds.worlds import Worlds

_AT_ONCE = 256


@asynccontextmanager
async def table_for(worlds: Worlds, world: World) -> AsyncIterator[Table]:
    """A user's file may keep state anywhere in its process, so each of its episodes has its own."""
    if not worlds.source(world.source).is_designed:
        yield ProcessTable(worlds, world)
        return
    table = BatchTable(worlds, world, await asyncio.to_thread(worlds.about, world))
    try:
        yield table
    finally:
        table.close()


@dataclass(frozen=True, slots=True)
class _Move:
    request: tuple[Any, ...]
    play: Play
    call: Call | None
    answer: asyncio.Future[Any]


class BatchTable:
    """A `Table`. Its first fault is also the answer to every later move."""

    def __init__(self, worlds: Worlds, world: World, about: About) -> None:
        self.worlds, self.world, self._about = worlds, world, about
        self._ids, self._seats = itertools.count(), asyncio.Semaphore(_AT_ONCE)
        self._moves: list[_Move] = []
        self._instance: Instance | None = None
        self._sending: asyncio.Task[None] | None = None
        self._failure: Exception | None = None

    async def play(self, seed: int, choose: Chooser, turns: int) -> Play:
        async with self._opened(seed) as (id, play):
            while not play.is_over and len(play.calls) < turns and (call := choose(play)):
                play = await self._step(id, play, call)
            return play

    async def solve(self, seed: int) -> Play:
        about, win, taken = self._about, tuple[Call, ...](), tuple[Call, ...]()
        async with self._opened(seed) as (id, play):
            while not play.is_over and len(play.calls) < MAX_SOLUTION_TURNS:
                if about.can_solve and not next_of(win, taken):
                    win = (*taken, *about.calls(await self._ask(("solution", id), play)))
                if not (turn := next_of(win, taken) or next_of(about.recorded_win(seed), taken)):
                    break
                play = await self._step(id, play, turn[0])
                taken += turn * (len(play.rewards) - len(taken))  # a refused call has no reward
            return play

    async def forked(self, play: Play, stray: Call) -> tuple[Play, Play]:
        """In processes of their own, as in training."""
        return await ProcessTable(self.worlds, self.world).forked(play, stray)

    def close(self) -> None:
        if self._sending:
            self._sending.cancel()
        if self._instance:
            self._instance.drop()

    @asynccontextmanager
    async def _opened(self, seed: int) -> AsyncIterator[tuple[int, Play]]:
        async with self._seats:
            id, play = next(self._ids), Play(seed, ())
            yield id, Play(seed, (await self._ask(("reset", id, seed), play),))
            self._ask(("close", id), play).cancel()  # no one waits for it

    async def _step(self, id: int, play: Play, call: Call) -> Play:
        if error := checked(call, self._about.tools).error:
            answer = Answer(error, 0, False, False, refused=True)
        else:
            request = "step", id, call.name, json.dumps(dict(call.arguments))
            answer = await self._ask(request, play, call)
        rewards = play.rewards if answer.refused else (*play.rewards, answer.reward)
        seen, calls = (*play.seen, answer.shown), (*play.calls, call)
        return Play(play.seed, seen, calls, rewards, answer.is_last, answer.is_win)

    def _ask(self, request: tuple[Any, ...], play: Play, call: Call | None = None) -> asyncio.Future[Any]:
        if self._failure:
            raise self._failure
        self._moves.append(move := _Move(request, play, call, asyncio.get_running_loop().create_future()))
        if request[0] != "close" and (self._sending is None or self._sending.done()):
            self._sending = asyncio.create_task(self._send())
        return move.answer

    async def _send(self) -> None:
        try:
            self._instance = self._instance or await self.worlds.build(self.world)
            while not all(move.answer.done() for move in self._moves):
                answers = await self._answers(self._instance, self._moves[:])
                for move, answer in zip(self._moves, answers, strict=False):
                    if not move.answer.done():
                        move.answer.set_result(answer)
                del self._moves[: len(answers)]
                await asyncio.sleep(0)  # the players choose
        except Exception as failure:
            self._failure = failure
            for move in self._moves:
                if not move.answer.done():
                    move.answer.set_exception(failure)

    async def _answers(self, instance: Instance, moves: list[_Move]) -> list[Any]:
        try:
            return _decoded(await instance.ask("batch", [move.request for move in moves]), moves)
        except WorldFault as fault:
            if fault.move is None:
                raise
            move = moves[fault.move]
            raise on_seed(
                at_action(fault, move.play, move.call) if move.call else fault, move.play.seed
            ) from None


def _decoded(texts: Any, moves: list[_Move]) -> list[Any]:
    """They come from the process that the program runs in, so their form is not taken on trust."""
    with suppress(TypeError, ValueError, RecursionError):
        values = zip(moves, map(json.loads, texts), strict=False)
        if answers := [Answer(**value) if move.call else value for move, value in values]:
            return answers
    raise WorldFault("interface", "The program gave an answer that cannot be read. Return plain values.")
