"""Who and what may come in: keys, web pages, and the limits on bodies and queues."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from ipaddress import ip_address

from starlette.requests import Request

from huerto.gateway.exchange import Refusal

MAX_BODY_BYTES = 8 << 20
MAX_NAME_CHARS = 256
MAX_REQUESTS = 256


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Door:
    def __init__(self, users: Mapping[str, str] | None = None, max_requests: int = MAX_REQUESTS) -> None:
        """`users` has each key's owner. Without any, only this machine can call, and it needs no key."""
        self._users = {_digest(key): name for key, name in (users or {}).items()}
        self._max_requests = max_requests
        # No one user can shut the others out.
        self._max_for_one = max(max_requests // 2, 1) if len({*self._users.values()}) > 1 else max_requests
        self._open = Counter[str]()

    def owner(self, request: Request) -> str | None:
        """Of the request's key, or None if there are no keys."""
        headers = request.headers
        # A page can also have its own host name resolve to this machine.
        is_foreign = not self._users and not is_loopback(request.url.hostname or "")
        if "origin" in headers or is_foreign:
            raise Refusal(
                403, "A web page may not call this gateway, and without --keys it answers only to 127.0.0.1."
            )
        if not self._users:
            return None
        for key in (headers.get("x-api-key", ""), headers.get("authorization", "").partition(" ")[2]):
            if name := self._users.get(_digest(key.strip())):
                return name
        raise Refusal(
            401, "The API key is missing or unknown. Use one from the --keys file.", "invalid_api_key"
        )

    async def body(self, request: Request) -> bytes:
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind != "application/json":
            raise Refusal(415, f"The Content-Type is {kind[:80]!r}. Send application/json.")
        too_large = Refusal(
            413, f"The body is over {MAX_BODY_BYTES >> 20} MB. Send less.", "request_too_large"
        )
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise too_large
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise too_large
        return bytes(body)

    @contextmanager
    def queued(self, user: str) -> Iterator[None]:
        if self._open.total() >= self._max_requests or self._open[user] >= self._max_for_one:
            raise Refusal(
                429,
                f"The queue is full: it holds {self._max_requests} requests, and {self._max_for_one} of one "
                "user. Try again in a moment.",
                "rate_limit_exceeded",
            )
        self._open[user] += 1
        try:
            yield
        finally:
            self._open -= Counter([user])


def short(name: str, what: str) -> str:
    if len(name) > MAX_NAME_CHARS:
        raise Refusal(400, f"The {what} has {len(name)} characters. Give at most {MAX_NAME_CHARS}.")
    return name


def _digest(key: str) -> bytes:
    """So that the time of a lookup tells nothing of a key."""
    return hashlib.sha256(key.encode()).digest()
