"""Every environment of a run: each is loaded once, in a sandbox that all its episodes share."""

from __future__ import annotations

import asyncio
import copy
import json
import sys
import threading
from collections.abc import AsyncIterator, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from huerto.chat.wire import tool_spec
from huerto.errors import HuertoError, InputError
from huerto.sandbox import Interpreter
from huerto.sandbox.scratch import scratch
from huerto.suite import Projects
from huerto.suite.memo import Memo
from huerto.types import World
from huerto.worlds.about import ACT, About, RealSystem, WorldFault
from huerto.worlds.env import TextEnv
from huerto.worlds.instance import Instance, acquire
from huerto.worlds.source import Source
from huerto.worlds.worker import Lost, Plan, Worker

_MAX_WORKERS = 16  # beyond it, those without an episode are closed
_LIBRARY_LOAD_S = 120
_BLANK = Source(
    "the program", "", is_environment=False, is_designed=True
)  # each designed one is forked from it
_RESERVED = {"edit", "undo"}  # the mask and the credit for tries know their arguments


class Worlds:
    """`step_s` and `load_s` hold for the environments that are loaded after they are set."""

    def __init__(self, projects: Projects) -> None:
        self.step_s, self.load_s = 10.0, 30.0
        self._projects, self.progress = projects, projects.progress
        self._sources, self._abouts = Memo[Source](1 << 16), Memo[About](1 << 16)
        self._starting = Memo[Worker](1 << 16, keep=lambda _: False)
        self._workers: dict[tuple[Plan, object], Worker] = {}
        self._gates: dict[tuple[str, ...], threading.Semaphore] = {}
        self._lock, self._lane = threading.Lock(), 0

    @classmethod
    def of(cls, projects: Projects) -> Worlds:
        return projects.companion(cls)

    def another(self) -> Worlds:
        """With the same limits and sandboxes of its own. The caller closes it."""
        other = Worlds(self._projects)
        other.step_s, other.load_s = self.step_s, self.load_s
        return other

    def passing(self) -> Worlds:
        """What it reads is forgotten with it. Its sandboxes are ours, and stay open."""
        other = copy.copy(self)
        other._sources, other._abouts = Memo(1), Memo(1)
        return other

    def aside(self) -> Worlds:
        """The same environments in a second set of sandboxes, which close with ours."""
        other = copy.copy(self)
        other._lane += 1
        return other

    def env(self, world: World) -> TextEnv:
        return TextEnv(self, world)

    def source(self, name: str) -> Source:
        """A file is read once, so an edit does not reach a run that has begun."""
        return self._sources.get(name, lambda: Source.named(name))

    def about(self, world: World) -> About:
        """It reaches no real system, and so needs no consent."""
        try:
            key = world.source, json.dumps(dict(world.settings), sort_keys=True)
        except (TypeError, ValueError) as error:
            raise InputError(f"A setting of {world.source} is not JSON: {error}. Use plain values.") from None
        return self._abouts.get(key, lambda: blocking(self._describe(world)))

    def granted(self, world: World) -> Plan:
        """Raises InputError for a real system that lacks the user's consent or a secret."""
        plan, real = self._plan(self.source(world.source)), self.about(world).real
        if real is None:
            return plan
        secrets = real.granted(plan.source.label, self._projects.real_system)
        return replace(plan, hosts=real.hosts, secrets=secrets)

    async def build(self, world: World, *, alone: bool = False) -> Instance:
        """A new instance, which is not yet reset. With `alone`, it has a sandbox to itself."""
        plan = await asyncio.to_thread(self.granted, world)
        gate = next(iter(self._gates_of([world], "instances")), None)
        instance = await Instance.new(await self._worker(plan, alone), gate)
        try:
            await _build(instance, plan.source, world)
        except BaseException:
            instance.drop()
            raise
        return instance

    @asynccontextmanager
    async def admitted(self, worlds: Iterable[World]) -> AsyncIterator[None]:
        """An episode waits here for its real systems. In `reset`, it would hold up a policy that batches."""
        with ExitStack() as held:
            for gate in self._gates_of(worlds, "episodes"):
                await acquire(gate)
                held.callback(gate.release)
            yield

    async def call(self, source: str, name: str, *arguments: Any) -> Any:
        """A function of a Python text, or None if it has no such function. No call sees another's state."""
        plan = self._plan(Source("the hook", source, is_environment=False))
        try:
            return await self._call(plan, name, arguments, alone=False)
        except Lost:
            return await self._call(plan, name, arguments, alone=True)

    def close(self) -> None:
        with self._lock:
            workers = [*self._workers.values()]
            self._workers.clear()
        for worker in workers:
            worker.close()

    @cached_property
    def _python(self) -> Interpreter:
        return Interpreter.find(scratch().new_folder("empty-"), self._projects.python or sys.executable)

    def _gates_of(self, worlds: Iterable[World], of: str) -> list[threading.Semaphore]:
        """One for each real system, always in the same order."""
        sizes = {
            (of, *(sorted(real.hosts) or [world.source])): real.concurrency
            for world in worlds
            if (real := self.about(world).real)
        }
        return [self._gates.setdefault(key, threading.Semaphore(sizes[key])) for key in sorted(sizes)]

    def _plan(self, source: Source) -> Plan:
        return Plan(source, self.step_s, _LIBRARY_LOAD_S if source.kind else self.load_s, source.hosts)

    async def _call(self, plan: Plan, name: str, arguments: tuple[Any, ...], alone: bool) -> Any:
        instance = await Instance.new(await self._worker(plan, alone))
        try:
            return await instance.ask("call", name, arguments)
        finally:
            instance.drop()

    async def _describe(self, world: World) -> About:
        source = self.source(world.source)
        try:
            worker = await self._worker(self._plan(source))
        except WorldFault as fault:
            if fault.kind != "load" or "real_system" not in source.text:
                raise
            raise WorldFault(
                "load", f"{fault} Use a real system's secrets and hosts only in methods."
            ) from None
        is_real = worker.declared not in (None, False)
        real = RealSystem.declared(worker.declared, source.label) if is_real else None
        instance = await Instance.new(worker)
        try:
            if not real:
                await _build(instance, source, world)
            said = await instance.ask("describe")
        finally:
            await instance.close()
        tools = tuple(tool_spec(*tool, is_typed=True) for tool in said["tools"])
        for name in {tool.name for tool in tools} & _RESERVED:
            raise WorldFault(
                "interface", f"{source.label} has a tool {name!r}, which is huerto's. Rename it."
            )
        can_solve, recorded = said["has_solution"] and not real, said["recorded_win"]
        has_solution = can_solve or bool(recorded)
        return About(tools or (ACT,), bool(tools), has_solution, said["can_copy"], real, can_solve, recorded)

    async def _worker(self, plan: Plan, alone: bool = False) -> Worker:
        shared = (
            replace(plan, source=replace(_BLANK, bases=plan.source.bases))
            if plan.source.is_designed
            else plan
        )
        key = shared, object() if alone else self._lane
        try:
            return self._running(key) or await asyncio.to_thread(
                self._starting.get, key, lambda: self._start(key)
            )
        except WorldFault as fault:
            if plan.source.is_designed:  # none of its code has run
                raise HuertoError(f"The sandbox for designed programs did not start: {fault}") from None
            raise

    def _running(self, key: tuple[Plan, object]) -> Worker | None:
        with self._lock:
            if (worker := self._workers.pop(key, None)) and worker.is_running:
                self._workers[key] = worker
                return worker
        return None

    def _start(self, key: tuple[Plan, object]) -> Worker:
        worker = self._running(key) or Worker(key[0], self._projects.sandbox, self._python)
        with self._lock:
            self._workers[key] = worker
            old = list(self._workers)[:-_MAX_WORKERS]
            idle = [self._workers.pop(each) for each in old if not self._workers[each].instances]
        for each in idle:
            each.close()
        return worker


async def _build(instance: Instance, source: Source, world: World) -> None:
    if source.is_designed:
        await instance.ask("adopt", source.text, source.wanted)
    await instance.ask("build", source.arguments, dict(world.settings))


def blocking[T](job: Coroutine[Any, Any, T]) -> T:
    """In a thread of its own, since the caller may be inside an event loop."""
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(asyncio.run, job).result()
    finally:
        pool.shutdown(wait=False)
