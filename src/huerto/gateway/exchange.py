"""A request and its reply, in no vendor's terms. A dialect translates them."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from huerto.types import Call, Message, ToolSpec


class Refusal(Exception):
    """A request that is not served. The message gives the value, the rule and the fix."""

    def __init__(self, status: int, message: str, code: str | None = None, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param


@dataclass(frozen=True)
class Ask:
    """A tool's message holds the call that it answers. An assistant's holds its calls, with their ids."""

    model: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    choice: Literal["auto", "none", "required"] = "auto"
    chosen: tuple[str, ...] = ()  # with "required": the tools that may be called, if not all
    is_one_call: bool = False
    schema: str | None = None  # JSON, which the reply's text must fit
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    stop: tuple[str, ...] = ()
    stream: bool = False
    stream_usage: bool = False
    user: str = ""  # as the client names its user
    previous: str = ""  # a reply's id. Its conversation goes before these messages


@dataclass(frozen=True)
class Reply:
    id: str
    model: str
    created: int  # in seconds since the epoch
    prompt_tokens: int
    tokens: int = 0
    text: str = ""
    calls: tuple[Call, ...] = ()  # each is whole and has an id
    finish: Literal["end", "calls", "length", "stop"] = "end"
    stop: str | None = None  # the string that ended it


# First the reply as far as it is known before any token, then pieces of its text, and last the whole reply.
# It may raise a `Refusal` at any point after the first.
Pieces = AsyncIterator[Reply | str]


class Dialect(Protocol):
    """One vendor's API. Each module of `dialects` is one."""

    ID_PREFIX: str

    def read(self, body: bytes) -> Ask:
        """Raises a `Refusal` for whatever it cannot honour."""

    def whole(self, ask: Ask, reply: Reply) -> dict[str, Any]: ...

    def events(self, ask: Ask, pieces: Pieces) -> AsyncIterator[str]:
        """Server-sent events, each as its whole text."""

    def error(self, refusal: Refusal) -> dict[str, Any]: ...
