"""Writes traffic down, behind the requests and in order, after a look for secrets."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Concatenate
from weakref import WeakSet

from huerto.gateway.joining import Thread
from huerto.gateway.secrets import holds_secret
from huerto.progress import Progress
from huerto.store.records import Record
from huerto.store.traffic import Traffic, Use

_MOST_WAITING = 4096  # records
_HEAD_START_S = 0.005  # for the reply, which needs the interpreter too to go out


class Ledger:
    def __init__(
        self, traffic: Traffic, decode: Callable[[tuple[int, ...]], str], progress: Progress
    ) -> None:
        self._traffic, self._decode, self._progress = traffic, decode, progress
        self._thread = ThreadPoolExecutor(1, "ledger")
        self._waiting: set[Future[None]] = set()
        self._lost = WeakSet[Thread]()  # a part of each was not written, so none may be

    def record(self, thread: Thread, record: Record) -> None:
        now = time.time()
        use = Use(thread.id, thread.user, thread.version, thread.stint, now - record.seconds, now)
        if len(self._waiting) > _MOST_WAITING:
            self._lost.add(thread)
        self._waiting.add(job := self._thread.submit(self._write, thread, use, record))
        job.add_done_callback(self._waiting.discard)

    async def call[**P, T](
        self, method: Callable[Concatenate[Traffic, P], T], *given: P.args, **named: P.kwargs
    ) -> T:
        """After every record so far. What it writes is on disk when it returns."""
        return await asyncio.wrap_future(self._thread.submit(method, self._traffic, *given, **named))

    def close(self) -> None:
        self._thread.shutdown()

    def _write(self, thread: Thread, use: Use, record: Record) -> None:
        time.sleep(max(min(use.ended - time.time(), 0) + _HEAD_START_S, 0))
        try:
            if thread in self._lost:
                self._traffic.drop(use, "lost")
            elif any(map(holds_secret, self._texts(record))):
                self._traffic.drop(use, "secret")
            self._traffic.add(use, record)
        except Exception as error:
            self._lost.add(thread)
            self._progress.say(f"An episode could not be recorded: {error}")
            with suppress(Exception):
                self._traffic.drop(use, "lost")

    def _texts(self, record: Record) -> list[str]:
        """Token ids are clear text too, and they hold the tools, the history and any reasoning."""
        said = self._decode(record.turn.context + record.turn.ids)
        values = (
            str(value) for m in record.messages for call in m.calls for value in call.arguments.values()
        )
        return [said, *(text for text in {*(m.text for m in record.messages), *values} if text not in said)]
