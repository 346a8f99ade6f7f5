"""The routes that every gateway has: each vendor's completions, with its errors."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import ExitStack, aclosing, suppress
from dataclasses import dataclass, field
from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.types import Message, Receive, Scope, Send

from huerto.gateway.dialects import chat, messages, responses
from huerto.gateway.door import Door, short
from huerto.gateway.exchange import Ask, Dialect, Pieces, Refusal, Reply
from huerto.gateway.gateway import AUTO
from huerto.gateway.joining import Caller
from huerto.gateway.metrics import Metrics

LOCAL_USER = "local"

Answer = Callable[[Ask, Caller, str], AsyncGenerator[Reply | str]]

_DIALECTS: dict[str, Dialect] = {"chat/completions": chat, "responses": responses, "messages": messages}


@dataclass(frozen=True)
class Routes:
    answer: Answer
    door: Door = field(default_factory=Door)
    models: Callable[[], Sequence[str]] = lambda: [AUTO]
    headers: dict[str, str] = field(default_factory=dict)
    metrics: Metrics = field(default_factory=Metrics)

    def app(self, further: Sequence[Route] = ()) -> Starlette:
        """Each route is also under /episodes/KEY, for a client that can be given only a base URL."""
        routes = [
            *(
                Route(f"/v1/{path}", _Asgi(partial(self._complete, d)), methods=["POST"])
                for path, d in _DIALECTS.items()
            ),
            Route("/v1/messages/count_tokens", self._count, methods=["POST"]),
            Route("/v1/models", self._models),
            Route("/v1/models/{name:path}", self._models),
            *further,
        ]
        return Starlette(
            routes=[*routes, Mount("/episodes/{episode}", routes=routes)],
            exception_handlers=dict.fromkeys((Refusal, HTTPException, Exception), self._refuse),
        )

    async def _complete(self, dialect: Dialect, scope: Scope, receive: Receive, send: Send) -> None:
        started, request = time.monotonic(), Request(scope, receive)
        owner = self.door.owner(request)

        async def sending(event: Message) -> None:
            if event["type"] == "http.response.body" and not event.get("more_body"):
                place.close()  # before the client can ask again
            await send(event)

        with ExitStack() as place, suppress(ClientDisconnect):
            place.enter_context(self.door.queued(owner or LOCAL_USER))
            ask = dialect.read(await self.door.body(request))
            answer = self.answer(ask, _caller(request, ask, owner), dialect.ID_PREFIX)
            async with aclosing(self.metrics.measuring(answer, started)) as pieces:
                await _while_connected(receive, self._send(dialect, ask, pieces, request, sending))

    async def _send(self, dialect: Dialect, ask: Ask, pieces: Pieces, request: Request, send: Send) -> None:
        first = await anext(pieces)  # what is refused is refused by now, while it can still have a status
        if ask.stream:
            events, headers = dialect.events(ask, _resumed(first, pieces)), {"Cache-Control": "no-cache"}
            stream = StreamingResponse(events, media_type="text/event-stream", headers=headers | self.headers)
            await stream.stream_response(send)
            return
        *_, reply = [piece async for piece in pieces]
        assert isinstance(reply, Reply)
        await JSONResponse(dialect.whole(ask, reply), headers=self.headers)(
            request.scope, request.receive, send
        )

    async def _count(self, request: Request) -> Response:
        owner = self.door.owner(request)
        with self.door.queued(owner or LOCAL_USER):
            ask = messages.read(await self.door.body(request))
            async with aclosing(self.answer(ask, _caller(request, ask, owner), "")) as pieces:
                reply = await anext(pieces)
        assert isinstance(reply, Reply)
        return JSONResponse({"input_tokens": reply.prompt_tokens})

    async def _models(self, request: Request) -> Response:
        """In a shape that fits both vendors."""
        self.door.owner(request)
        names = self.models()
        common = {"object": "model", "type": "model", "owned_by": "huerto", "created": 0}
        rows = {
            n: {"id": n, "display_name": n, "created_at": "1970-01-01T00:00:00Z", **common} for n in names
        }
        if (name := request.path_params.get("name")) is None:
            page = {"has_more": False, "first_id": names[0], "last_id": names[-1]}
            return JSONResponse({"object": "list", "data": list(rows.values()), **page})
        if name not in rows:
            raise Refusal(404, f"There is no model {name[:80]!r}. Use {AUTO}.", "model_not_found")
        return JSONResponse(rows[name])

    async def _refuse(self, request: Request, error: Exception) -> Response:
        path, refusal = request.url.path, _refusal(error)
        if isinstance(error, HTTPException):
            advice = f"Post to /v1/ and one of {', '.join(_DIALECTS)}. Anthropic's clients add the /v1."
            refusal = Refusal(error.status_code, f"{request.method} {path[:200]} is no route. {advice}")
        is_anthropic = "/v1/messages" in path or "anthropic-version" in request.headers
        self.metrics.refusals.labels(refusal.status).inc()
        return JSONResponse(
            (messages.error if is_anthropic else chat.error)(refusal),
            refusal.status,
            {"Retry-After": "1"} if refusal.status == 429 else None,
        )


@dataclass(frozen=True)
class _Asgi:
    """Starlette gives a plain function a request, and only an object the connection itself."""

    app: Callable[[Scope, Receive, Send], Awaitable[None]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.app(scope, receive, send)


def _caller(request: Request, ask: Ask, owner: str | None) -> Caller:
    headers = request.headers
    named = headers.get("x-user-id", "").encode("latin-1").decode(errors="replace")
    return Caller(
        owner or short(named or ask.user or LOCAL_USER, "user's name"),
        short(request.path_params.get("episode") or headers.get("x-episode-id", ""), "episode's key"),
        is_retry=headers.get("x-stainless-retry-count", "0") != "0",
    )


async def _while_connected(receive: Receive, work: Awaitable[None]) -> None:
    """After the body, a connection has only its end to tell."""
    working, gone = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([working, gone], return_when=asyncio.FIRST_COMPLETED)
    finally:
        gone.cancel()
        working.cancel()
        await asyncio.wait([working])
    if not working.cancelled():
        working.result()


async def _resumed(first: Reply | str, rest: Pieces) -> Pieces:
    yield first
    try:
        async for piece in rest:
            yield piece
    except Exception as error:
        logging.getLogger("uvicorn.error").exception("A streamed reply failed.")
        raise _refusal(error) from error


def _refusal(error: Exception) -> Refusal:
    return error if isinstance(error, Refusal) else Refusal(500, "The gateway failed. Its log has the cause.")
