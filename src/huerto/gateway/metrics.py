"""What /metrics tells. No label names a user."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from huerto.gateway.exchange import Reply

_BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 300)


class Metrics:
    def __init__(self) -> None:
        self.registry = r = CollectorRegistry()
        self.refusals = Counter("huerto_refusals", "Requests that were not served", ["status"], registry=r)
        self.feedback = Counter("huerto_feedback", "Acknowledged feedback", registry=r)
        self._open = Gauge("huerto_open_requests", "Being sampled, or waiting for it", registry=r)
        self._replies = Counter("huerto_replies", "Whole replies", ["version", "finish"], registry=r)
        self._tokens = Counter("huerto_tokens", "Of whole replies", ["version", "kind"], registry=r)
        self._first = Histogram(
            "huerto_first_text_seconds", "To the first text", buckets=_BUCKETS_S, registry=r
        )
        self._whole = Histogram("huerto_reply_seconds", "To the whole reply", buckets=_BUCKETS_S, registry=r)

    async def measuring(
        self, pieces: AsyncGenerator[Reply | str], started: float
    ) -> AsyncGenerator[Reply | str]:
        async with aclosing(pieces):
            yield await anext(pieces)
            with self._open.track_inprogress():
                is_first = True
                async for piece in pieces:
                    if is_first:
                        self._first.observe(time.monotonic() - started)
                    if isinstance(piece, Reply):
                        self._whole.observe(time.monotonic() - started)
                        self._replies.labels(piece.model, piece.finish).inc()
                        self._tokens.labels(piece.model, "prompt").inc(piece.prompt_tokens)
                        self._tokens.labels(piece.model, "completion").inc(piece.tokens)
                    is_first = False
                    yield piece
