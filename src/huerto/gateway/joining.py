"""Joins requests into episodes, and finds the sampled tokens of the replies that a client sends back."""

from __future__ import annotations

import hashlib
import json
import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, takewhile

from huerto.gateway.exchange import Ask, Refusal
from huerto.types import Message, Turn

IDLE_S = 3600
MOST_REPLIES = 1000  # in an episode
_MOST_TOKENS = 32_000_000  # in all the episodes that are remembered
_LEAST_TOKENS = 64  # that a reply counts for


@dataclass(frozen=True)
class Caller:
    user: str
    episode: str = ""  # the client's key for it
    is_retry: bool = False  # its SDK says so


@dataclass(eq=False)
class Thread:
    """An episode while it goes on."""

    user: str
    version: str
    stint: str = ""  # of a canary
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    used_at: float = field(default_factory=time.monotonic)
    links: list[Link] = field(default_factory=list)
    edits: int = 0


@dataclass(eq=False)
class Link:
    """A reply, and the request that it answered."""

    id: str
    thread: Thread
    place: Place
    message: Message  # as the client got it
    turn: Turn  # whose context lacks the parent's tokens, if it goes on from them
    is_continued: bool = False

    @classmethod
    def of(cls, id: str, thread: Thread, place: Place, message: Message, turn: Turn) -> Link:
        """Or a conversation would take memory as its length squared."""
        shared = len(place.base.tokens) if place.base else 0
        return cls(id, thread, place, message, replace(turn, context=turn.context[shared:]))

    @property
    def tokens(self) -> tuple[int, ...]:
        """Its whole context, and its own."""
        links: list[Link] = [self]
        while base := links[-1].place.base:
            links.append(base)
        return tuple(chain.from_iterable(link.turn.context + link.turn.ids for link in reversed(links)))


@dataclass(frozen=True)
class Place:
    """Where a request stands among those before it."""

    caller: Caller
    system: tuple[Message, ...]
    head: bytes  # a hash of the system prompt and the tools
    body: bytes  # and one of all the other messages
    thread: Thread | None
    parent: Link | None  # the last reply that it holds
    extends: bool  # all before that reply is as it was
    said: tuple[Message, ...]  # what follows that reply if it extends, and else all

    @property
    def base(self) -> Link | None:
        """The reply from whose tokens it goes on. With another prompt or other tools, all is written anew."""
        return self.parent if self.extends and self.parent and self.parent.place.head == self.head else None

    @property
    def history(self) -> list[Message]:
        backwards, place = [*self.said[::-1]], self
        while place.extends and place.parent:
            backwards += [place.parent.message, *place.parent.place.said[::-1]]
            place = place.parent.place
        return backwards[::-1]

    @property
    def messages(self) -> list[Message]:
        """For the model."""
        if not (base := self.base):
            return [*self.system, *self.history]
        reply, turn = base.message, replace(base.turn, context=base.tokens[: -len(base.turn.ids)])
        own = {given.id: made for given, made in zip(reply.calls, turn.calls, strict=False)}
        said = (
            replace(m, calls=(own.get(m.calls[0].id, m.calls[0]),)) if m.role == "tool" else m
            for m in self.said
        )
        return [replace(reply, turn=turn if reply.calls else replace(turn, calls=())), *said]


class Threads:
    """In memory. An episode that is forgotten goes on as a new one."""

    def __init__(self) -> None:
        self._threads: dict[Thread, list[object]] = {}  # the last used last, each with its keys
        self._links: dict[object, list[Link]] = {}
        self._tokens = 0

    def reply(self, user: str | None, id: str) -> Link | None:
        """Any user's, if none is given."""
        link = self._find(("id", id))
        return link if link and user in (None, link.thread.user) else None

    def place(self, ask: Ask, caller: Caller) -> Place:
        self._forget()
        leading = tuple(takewhile(lambda message: message.role == "system", ask.messages))
        system: tuple[Message, ...] = (
            (Message("system", "\n\n".join(m.text for m in leading)),) if leading else ()
        )
        messages = ask.messages[len(leading) :]
        if ask.previous:
            earlier = self._resumed(ask, caller)
            system = system or earlier.place.system
            messages = _with_calls([*earlier.place.history, earlier.message, *messages])
        if not messages:
            raise Refusal(
                400, "The conversation is only a system prompt. Add a user's message.", param="messages"
            )
        head = _hash(b"", [[m.text for m in system], [tool.schema() for tool in ask.tools]])
        hashes = [_hash(b"", [caller.user, caller.episode])]
        for message in messages:
            hashes.append(_hash(hashes[-1], _content(message)))
        parent, at = next(self._replies_in(messages, hashes, caller), (None, 0))
        extends = bool(parent and parent.place.body == hashes[at])
        kin = (
            self._find(("episode", caller.user, caller.episode))
            or parent
            or (self._find(("asked", head, hashes[-1])) if caller.is_retry else None)
        )
        said = tuple(messages[at + 1 :] if extends else messages)
        return Place(caller, system, head, hashes[-1], kin.thread if kin else None, parent, extends, said)

    def add(self, link: Link) -> Link | None:
        """Returns the reply that it takes the place of, if the same was asked before in its episode."""
        place, thread, caller = link.place, link.thread, link.place.caller
        asked = "asked", place.head, place.body
        earlier = next((each for each in self._links.get(asked, [])[::-1] if each.thread is thread), None)
        keys = [
            asked,
            ("id", link.id),
            ("said", _hash(place.body, _content(link.message))),
            *(("call", caller.user, caller.episode, call.id) for call in link.message.calls),
            *[("episode", caller.user, caller.episode)] * bool(caller.episode),
        ]
        for key in keys:
            self._links.setdefault(key, []).append(link)
        if thread not in self._threads:  # it may have been forgotten while this was sampled
            self._tokens += sum(map(_size, thread.links))
        self._threads[thread] = [*self._threads.pop(thread, ()), *keys]
        self._tokens += _size(link)
        thread.links.append(link)
        thread.used_at = time.monotonic()
        if place.parent:
            place.parent.is_continued = True
        # An agent that asks again because of a malformed call did get it.
        is_rejected = earlier and not caller.is_retry and any(call.error for call in earlier.turn.calls)
        return None if is_rejected else earlier

    def _resumed(self, ask: Ask, caller: Caller) -> Link:
        if link := self.reply(caller.user, ask.previous):
            return link
        raise Refusal(
            400,
            f"The response {ask.previous[:80]!r} is not known. They are remembered for an hour, and not over "
            "a restart. Send the whole conversation as input.",
            "previous_response_not_found",
            "previous_response_id",
        )

    def _replies_in(
        self, messages: Sequence[Message], hashes: Sequence[bytes], caller: Caller
    ) -> Iterator[tuple[Link, int]]:
        """The last first. A call's id still tells where a client has reworded what came before."""
        for at, message in reversed(list(enumerate(messages))):
            if message.role == "assistant":
                keys = (("call", caller.user, caller.episode, call.id) for call in message.calls)
                if link := next(filter(None, map(self._find, keys)), None) or self._find(
                    ("said", hashes[at + 1])
                ):
                    yield link, at

    def _find(self, key: tuple[object, ...]) -> Link | None:
        """Of conversations that are alike so far, one that still waits for its next request."""
        links = self._links.get(key, [])
        return next((link for link in reversed(links) if not link.is_continued), links[-1] if links else None)

    def _forget(self) -> None:
        while self._threads:
            oldest = next(iter(self._threads))
            if self._tokens < _MOST_TOKENS and time.monotonic() - oldest.used_at < IDLE_S:
                return
            self._tokens -= sum(map(_size, oldest.links))
            for key in set(self._threads.pop(oldest)):
                if others := [link for link in self._links.pop(key) if link.thread is not oldest]:
                    self._links[key] = others


def _size(link: Link) -> int:
    return len(link.turn.context) + len(link.turn.ids) + _LEAST_TOKENS


def _with_calls(messages: Sequence[Message]) -> tuple[Message, ...]:
    """A result that came with only its call's id gets the call."""
    calls = {call.id: call for m in messages if m.role == "assistant" for call in m.calls}
    try:
        return tuple(replace(m, calls=(calls[m.calls[0].id],)) if m.role == "tool" else m for m in messages)
    except KeyError as id:
        raise Refusal(400, f"No call has the id {id}. Answer a call of the previous response.") from None


def _content(message: Message) -> object:
    """The same however a client writes a call's arguments."""
    calls = (
        [[call.name, dict(call.arguments)] for call in message.calls] if message.role == "assistant" else []
    )
    plain = json.loads(json.dumps(calls), parse_int=float) if calls else []
    return [message.role, message.text.strip() if message.role == "assistant" else message.text, plain]


def _hash(before: bytes, value: object) -> bytes:
    return hashlib.sha256(before + json.dumps(value, sort_keys=True).encode()).digest()
