"""Continuous batching: requests join and leave between steps."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from statistics import fmean

from huerto.engine.processor import Processor
from huerto.engine.request import Request, Trail
from huerto.engine.sampler import Sampler
from huerto.errors import ContextFull
from huerto.model.layout import round_up
from huerto.model.network import Model
from huerto.model.pool import Pool
from huerto.types import Sampling, Turn

_TRAILS_KEPT = 512
# With a processor: a background step's tokens, for which a live request may have to wait.
_BACKGROUND_TOKENS = {"cpu": 48, "cuda": 1024}
_IDLE_CONVERSATIONS = 64  # whose prefixes stay cached between their turns
_RETRY_S = 0.01


class Engine:
    """In lockstep, a step waits until every seated episode has asked for its next turn.

    Tools and the model then never fight for the cores, batches are full, and a run repeats exactly.
    With a `processor`, it serves: there is no lockstep, and live requests go before the others.
    """

    def __init__(self, model: Model, capacity: int | None = None, processor: Processor | None = None) -> None:
        self.model = model
        self.capacity = capacity or model.budget.cache_tokens
        self.computed_tokens = 0
        self.lockstep = model.device.type == "cpu" and not processor
        self._processor = processor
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
        watch: Callable[[list[int]], object] | None = None,
        *,
        is_live: bool = False,
    ) -> Turn:
        """A turn's tokens, without text or calls.

        `phrases` are likely ids, from which to draft. `watch` is given the ids so far after each step,
        and ends the turn by returning something true.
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
            request.watch, request.is_live = watch, is_live
            self._wake()
            try:
                with self._processor.serving() if self._processor and is_live else nullcontext():
                    await self._waiting[request]
            finally:
                self._waiting.pop(request, None)
        if request.failure:
            raise request.failure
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
        wanted = max(self._seats, len(sizes), _IDLE_CONVERSATIONS if self._processor else 0) * fmean(sizes)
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
        if not self._processor:
            self._finish(self._queue, partial(self._compute, self._queue, self._room()))
            return
        batch = [request for request in self._queue if not request.is_live]
        budget: int | None = _BACKGROUND_TOKENS[self.model.device.type]
        if not (batch and self._processor.admits_background):
            batch, budget = [request for request in self._queue if request.is_live], None
        self._scheduled = True
        if batch:
            step = self._processor.run(partial(self._compute, batch, self._room(), budget))
            step.add_done_callback(lambda done: self._finish(batch, done.result))
        else:
            asyncio.get_running_loop().call_later(_RETRY_S, self._step)

    def _compute(self, batch: list[Request], room: int, budget: int | None = None) -> int:
        if self._sampler is None or self._sampler.version != self.model.version:
            self.release()
            self._sampler = Sampler(self.model, self._pool)
        return self._sampler.step(batch, room, budget)

    def _finish(self, batch: list[Request], computed: Callable[[], int]) -> None:
        failure = None
        try:
            self.computed_tokens += computed()
            for request in batch:
                if request.watch and request.watch(request.tokens[request.start :]):
                    request.ended = True
        except Exception as error:
            self.release()
            failure = error
        for request in (request for request in batch if failure or request.done):
            if (waiting := self._waiting.pop(request, None)) and not waiting.done():
                waiting.set_exception(failure) if failure else waiting.set_result(None)
        self._scheduled = False
        self._wake()
