"""A hold on one process in a worker. Forks share it until one of them moves."""

from __future__ import annotations

import asyncio
import threading
import weakref
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from huerto.worlds.worker import GRACE_S, Worker

_POLL_S = 0.01


class Instance:
    """It is closed by its last holder, or when it is collected. That also frees its place at `gate`."""

    def __init__(self, worker: Worker, gate: threading.Semaphore | None = None) -> None:
        self.holders = 1
        self._worker, self._number = worker, worker.new_number()
        worker.instances.add(self._number)
        self._end = weakref.finalize(self, _end, worker, self._number, gate)

    @classmethod
    async def new(cls, worker: Worker, gate: threading.Semaphore | None = None) -> Instance:
        if gate:
            await acquire(gate)
        instance = cls(worker, gate)
        try:
            await worker.ask(0, "copy", to=instance._number)
        except BaseException:
            instance.drop()
            raise
        return instance

    async def ask(self, op: str, *arguments: Any) -> Any:
        return await self._worker.ask(self._number, op, *arguments)

    async def copy(self) -> Instance | None:
        """None if its state cannot be copied."""
        twin = Instance(self._worker)
        return twin if await self._worker.ask(self._number, "copy", to=twin._number) else None

    def drop(self) -> Future[dict[str, Any]] | None:
        self.holders -= 1
        return None if self.holders else self._end()

    async def close(self) -> None:
        """Like `drop`, but it waits for the environment's own `close`."""
        if closing := self.drop():
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.wrap_future(closing), self._worker.plan.step_s + GRACE_S)


async def acquire(gate: threading.Semaphore) -> None:
    while not gate.acquire(blocking=False):  # asyncio's semaphore is tied to one loop
        await asyncio.sleep(_POLL_S)


def _end(worker: Worker, number: int, gate: threading.Semaphore | None) -> Future[dict[str, Any]]:
    def ended(_: object) -> None:
        worker.instances.discard(number)
        if gate:
            gate.release()

    (closing := worker.send(number, "close")).add_done_callback(ended)
    return closing
