"""The routes of a gateway that people use: feedback, edits, status, health and metrics."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from huerto.gateway.edits import edits_of
from huerto.gateway.exchange import Refusal
from huerto.gateway.joining import Threads
from huerto.gateway.routes import LOCAL_USER, Routes
from huerto.live.ledger import Ledger
from huerto.store.records import standing
from huerto.store.traffic import Traffic, Use

_EDITS_S = 86400
_EDITS_EPISODES = 200


class _Feedback(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    id: str = Field(max_length=256)
    kept: float | None = Field(None, ge=0, le=1)
    dissatisfied: bool | None = None
    reward: float | None = None


@dataclass(frozen=True)
class LiveRoutes:
    common: Routes
    threads: Threads
    ledger: Ledger | None
    status: Callable[[], dict[str, Any]]

    def all(self) -> list[Route]:
        return [
            Route("/v1/feedback", self._feedback, methods=["POST"]),
            Route("/v1/edits", self._edits),
            Route("/v1/status", self._status),
            Route("/healthz", self._health),
            Route("/metrics", self._metrics),
        ]

    async def _feedback(self, request: Request) -> Response:
        """It is on disk before it is acknowledged."""
        door = self.common.door
        owner = door.owner(request)
        with door.queued(owner or LOCAL_USER):
            given = _read(await door.body(request))
            if self.ledger:
                is_known = await self.ledger.call(
                    Traffic.give, given.id, owner, given.model_dump(exclude={"id"})
                )
            else:
                is_known = self.threads.reply(owner, given.id) is not None
        if not is_known:
            raise Refusal(
                404, f"No response has the id {given.id!r}. Give the id of one that you got.", param="id"
            )
        self.common.metrics.feedback.inc()
        return JSONResponse({"id": given.id, "recorded": self.ledger is not None})

    async def _edits(self, request: Request) -> Response:
        owner = self.common.door.owner(request)
        if not self.ledger:
            raise Refusal(409, "This gateway records nothing. Start it with --learn or --record.")
        with self.common.door.queued(owner or LOCAL_USER):
            uses = await self.ledger.call(
                Traffic.between, time.time() - _EDITS_S, math.inf, _EDITS_EPISODES, owner
            )
            rows = [await self.ledger.call(_edits_row, use) for use in uses]
        return JSONResponse({"data": [row for row in rows if row]})

    async def _status(self, request: Request) -> Response:
        self.common.door.owner(request)
        counts = await self.ledger.call(Traffic.counts) if self.ledger else {}
        return JSONResponse(self.status() | {"episodes": counts})

    async def _health(self, request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def _metrics(self, request: Request) -> Response:
        self.common.door.owner(request)
        return Response(generate_latest(self.common.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _read(body: bytes) -> _Feedback:
    advice = "Send an id, and any of kept (0 to 1), dissatisfied (true or false) and reward (a number)."
    try:
        given = _Feedback.model_validate_json(body)
    except ValidationError as errors:
        error = errors.errors()[0]
        name = str(error["loc"][0])[:80] if error["loc"] else None
        raise Refusal(
            400, f"{name or 'The body'} is {str(error['input'])[:80]}: {error['msg']}. {advice}", param=name
        ) from None
    if not given.model_dump(exclude={"id"}, exclude_none=True):
        raise Refusal(400, f"The feedback says nothing. {advice}")
    return given


def _edits_row(traffic: Traffic, use: Use) -> dict[str, Any] | None:
    records = standing(traffic.records(use))
    calls = (call for record in records for m in record.messages if m.turn for call in m.calls)
    edits = [asdict(edit) for call in calls for edit in edits_of(call)]
    return (
        {"id": records[-1].id, "age_s": time.time() - use.ended, "kept": use.kept, "edits": edits}
        if edits
        else None
    )
