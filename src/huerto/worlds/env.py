"""One episode in an environment. Its seed and its history are its state; an instance only saves replaying."""

from __future__ import annotations

import asyncio
import copy
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from huerto.chat.calls import checked
from huerto.errors import HuertoError, InputError
from huerto.types import Call, Message, Offer, Score, Step, World
from huerto.worlds.about import ACT, About, WorldFault
from huerto.worlds.instance import Instance
from huerto.worlds.worker import Lost

if TYPE_CHECKING:
    from huerto.worlds.worlds import Worlds


@dataclass(frozen=True)
class Answer:
    text: str
    reward: float
    terminated: bool
    truncated: bool
    refused: bool = False

    @property
    def shown(self) -> str:
        return f"error: {self.text}" if self.refused else self.text

    @property
    def is_last(self) -> bool:
        return self.terminated or self.truncated

    @property
    def is_win(self) -> bool:
        return self.terminated and self.reward >= 1


class TextEnv:
    """A `Riggable`."""

    def __init__(self, worlds: Worlds, world: World) -> None:
        self.world, self._worlds = world, worlds
        self._first: str | None = None
        self._history: tuple[tuple[Call, Answer], ...] = ()
        self._win: tuple[Call, ...] = ()  # from the start, as far as `solution()` has told
        self._instance: Instance | None = None

    @property
    def rewards(self) -> list[float]:
        return [answer.reward for _, answer in self._history if not answer.refused]

    @property
    def is_over(self) -> bool:
        return any(answer.is_last for _, answer in self._history[-1:])

    def offer(self) -> Offer:
        about = self._about
        return Offer(about.tools, is_world=True, is_one_call=True, spoken="" if about.is_typed else ACT.name)

    async def reset(self) -> str:
        await asyncio.to_thread(self._worlds.about, self.world)
        await self.close()
        self._first, self._history, self._win = None, (), ()
        self._first = first = str(await self._ask("reset", self.world.seed))
        return first

    async def step(self, calls: Sequence[Call]) -> Step:
        if self._first is None:
            raise HuertoError("An environment is reset before its first step.")
        results = []
        for number, call in enumerate(calls):
            if self.is_over or number:
                error: str | None = "the episode is over" if self.is_over else "one call a turn; not run"
            else:
                error = checked(call, self._about.tools).error
            if error:
                results.append(Message("tool", f"error: {error}", (call,), refused=True, state=self._state))
                continue
            answer = Answer(**await self._ask("step", call.name, dict(call.arguments)))
            self._history += ((Call(call.name, copy.deepcopy(dict(call.arguments))), answer),)
            results.append(Message("tool", answer.shown, (call,), refused=answer.refused, state=self._state))
        return Step(tuple(results), self.is_over)

    def fork(self) -> TextEnv:
        if self._first is not None and self._about.real:
            raise InputError(
                f"{self.world.source} reaches a real system, which cannot be forked in an episode. "
                "Play each episode from its start."
            )
        twin = copy.copy(self)
        if self._instance and self._about.can_copy:
            self._instance.holders += 1
        else:
            twin._instance = None
        return twin

    async def score(self) -> Score:
        if not (self._history and (last := self._history[-1][1]).terminated):
            return Score(False, {"outcome": 0.0})
        return Score(last.is_win, {"outcome": 1.0 if last.is_win else max(last.reward, -1) / 2})

    async def solution(self) -> Sequence[Call] | None:
        about, taken = self._about, self._taken
        if self.is_over:
            return None
        if about.can_solve and self._first is not None and not next_of(self._win, taken):
            twin = self.fork()  # so that asking changes nothing
            try:
                self._win = (*taken, *about.calls(await twin._ask("solution")))
            finally:
                await twin.close()
        recorded = tuple(turn[0] for turn in self.world.win if turn)
        wins = self._win, about.recorded_win(self.world.seed), recorded
        return next(filter(None, (next_of(win, taken) for win in wins)), None)

    def settle(self, *, shown: bool) -> None:
        """There is no way back in a world, and it counts no turns."""

    async def close(self) -> None:
        instance, self._instance = self._instance, None
        if instance:
            await instance.close()

    @property
    def _about(self) -> About:
        return self._worlds.about(self.world)

    @property
    def _taken(self) -> tuple[Call, ...]:
        return tuple(call for call, answer in self._history if not answer.refused)

    @property
    def _state(self) -> str:
        return hashlib.sha256(repr(taken).encode()).hexdigest()[:12] if (taken := self._taken) else ""

    async def _ask(self, op: str, *arguments: Any) -> Any:
        """The last try is in a sandbox of its own, where no other episode can be to blame."""
        for _ in range(0 if self._about.real else 2):
            with suppress(Lost):
                return await self._try(op, arguments, alone=False)
        return await self._try(op, arguments, alone=not self._about.real)

    async def _try(self, op: str, arguments: tuple[Any, ...], alone: bool) -> Any:
        # It is put back only after an answer: a failed or cancelled request leaves its state unknown.
        instance, self._instance = self._instance, None
        try:
            if instance and instance.holders > 1:
                shared, instance = instance, await instance.copy()
                shared.drop()
            if instance is None:
                if self._first is not None and self._about.real:
                    raise WorldFault("crash", "The episode has ended, and a real system is never replayed.")
                instance = await self._worlds.build(self.world, alone=alone)
                await self._replay(instance)
            value = await instance.ask(op, *arguments)
        except BaseException:
            if instance:
                instance.drop()
            raise
        self._instance = instance
        return value

    async def _replay(self, instance: Instance) -> None:
        if self._first is None:
            return
        if await instance.ask("reset", self.world.seed) != self._first:
            raise self._unrepeatable("reset()")
        for number, (call, answer) in enumerate(self._history, 1):
            if Answer(**await instance.ask("step", call.name, call.arguments)) != answer:
                raise self._unrepeatable(f"step {number}")

    def _unrepeatable(self, where: str) -> WorldFault:
        return WorldFault(
            "interface",
            f"{self.world.source}: {where} answered otherwise when seed {self.world.seed} was replayed. "
            "Draw all chance from random.Random(seed), and show no clock or temporary path.",
        )


def next_of(win: tuple[Call, ...], taken: tuple[Call, ...]) -> tuple[Call, ...]:
    """The win's next call, if the episode has followed it so far."""
    is_followed = all(
        (a.name, a.arguments) == (b.name, b.arguments) for a, b in zip(win, taken, strict=False)
    )
    return win[len(taken) : len(taken) + 1] if is_followed else ()
