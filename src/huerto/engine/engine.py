"""Continuous batching: requests join and leave between steps."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from statistics import fmean

from huerto.engine.request import Request, Trail
from huerto.engine.sampler import Sampler
from huerto.errors import ContextFull
from huerto.model.layout import round_up
from huerto.model.network import Model
from huerto.model.pool import Pool
from huerto.types import Sampling, Turn

_TRAILS_KEPT = 512


class Engine:
    """In lockstep, a step waits until every seated episode has asked for its next turn.

    Tools and the model then never fight for the cores, batches are full, and a run repeats exactly.
    """

    def __init__(self, model: Model, capacity: int | None = None) -> None:
        self.model = model
        self.capacity = capacity or model.budget.cache_tokens
        self.computed_tokens = 0
        self.lockstep = model.device.type == "cpu"
        self._sampler: Sampler | None = None
        self._pool = Pool(self.capacity)
        self._waiting: dict[Request, asyncio.Future[None]] = {}
        self._arrivals: list[Request] = []
        self._queue: list[Request] = []
        self._trails: dict[object, Trail] = {}
        self._seats = 0
        self._scheduled = False

    @property
    def max_context(self) -> int:
        return min(self.model.max_context, self.capacity)

    @contextmanager
    def seat(self) -> Iterator[None]:
        self._seats += 1
        try:
            yield
        finally:
            self._seats -= 1
            self._wake()

    async def sample(
        self,
        context: Sequence[int],
        sampling: Sampling,
        grammar: str | None = None,
        phrases: Sequence[int] = (),
        watch: Callable[[list[int]], None] | None = None,
    ) -> Turn:
        """A turn's tokens, without text or calls.

        `phrases` are likely ids, from which to draft. `watch` is given the ids so far after each step.
        """
        limit = self.max_context
        if len(context) >= limit:
            raise ContextFull(f"The conversation has {len(context)} tokens, and the context holds {limit}.")
        sampling = replace(sampling, max_tokens=min(sampling.max_tokens, limit - len(context)))
        key = (tuple(context), grammar, sampling.temperature, sampling.top_p, self.model.version)
        trail = self._trails[key] = self._trails.pop(key, {})
        if len(self._trails) > _TRAILS_KEPT:
            del self._trails[next(iter(self._trails))]
        model = self.model
        request = Request(
            context, sampling, grammar, model.masks.start, model.end_ids, phrases, trail, model.version
        )
        request.fast_forward(self.model.version)
        if not request.done:
            self._waiting[request] = asyncio.get_running_loop().create_future()
            self._arrivals.append(request)
            request.watch = watch
            self._wake()
            try:
                await self._waiting[request]
            finally:
                self._waiting.pop(request, None)
        return Turn(
            text="",
            cut_off=not request.ended,
            context=tuple(context),
            ids=tuple(request.tokens[request.start :]),
            logprobs=tuple(request.logprobs),
            versions=tuple(request.versions),
            entropy=request.entropy,
            sampling=sampling,
            grammar=grammar,
        )

    def release(self) -> None:
        """Give up the cache's memory, as before an update."""
        self._sampler, self._pool = None, Pool(self.capacity, self._pool.size)

    def _room(self) -> int:
        """Slots for all the running episodes, those at their tools too. What they share is the slack."""
        sizes = [len(request.tokens) + min(request.tokens_left, 64) for request in self._queue]
        wanted = max(self._seats, len(sizes)) * fmean(sizes)
        return min(round_up(int(wanted), 2048), self.capacity)

    def _wake(self) -> None:
        if self._waiting and not self._scheduled:
            self._scheduled = True
            asyncio.get_running_loop().call_soon(self._step)

    def _step(self) -> None:
        self._scheduled = False
        if not self._waiting or (self.lockstep and len(self._waiting) < self._seats):
            return
        # Tools finish in any order, and the batch must not depend on it.
        self._queue += sorted(self._arrivals, key=lambda request: (request.tokens, request.sampling.seed))
        self._queue = [r for r in self._queue if r in self._waiting and not self._waiting[r].done()]
        self._arrivals = []
        if not self._queue:
            return
        try:
            if self._sampler is None or self._sampler.version != self.model.version:
                self.release()
                self._sampler = Sampler(self.model, self._pool)
            self.computed_tokens += self._sampler.step(self._queue, self._room())
            for request in self._queue:
                if request.watch:
                    request.watch(request.tokens[request.start :])
        except Exception as error:
            self.release()
            for request in self._queue:
                self._waiting.pop(request).set_exception(error)
        for request in self._queue:
            if request.done and request in self._waiting:
                self._waiting.pop(request).set_result(None)
        self._wake()
