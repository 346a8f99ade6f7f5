"""Answers a request: finds its episode and version, samples, and hands over the record."""

import asyncio
import re
import secrets
import string
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Protocol

from huerto.chat.calls import parse
from huerto.gateway.edits import edits_of
from huerto.gateway.exchange import Ask, Refusal, Reply
from huerto.gateway.joining import MOST_REPLIES, Caller, Link, Place, Thread, Threads
from huerto.gateway.prompting import context_for, grammar_for, labelled
from huerto.gateway.speaking import Speaker
from huerto.policies.local import LocalPolicy
from huerto.store.records import Record
from huerto.types import Message, Sampling, Turn

AUTO = "auto"
MAX_TOKENS = 4096  # in a reply, if the request gives no limit

# Below these, fp32 overflows or rounds to nothing. They draw the likeliest token anyway.
_LEAST_TEMPERATURE, _LEAST_TOP_P = 1e-4, 1e-9
_ERROR = re.compile(r"\s*(error\b|<tool_use_error>)", re.IGNORECASE)
_COMMAND = re.compile(r"```\w*(bash|sh|shell|command)")


class Versions(Protocol):
    def begin(self, user: str, model: str) -> Thread:
        """A new episode, on the version that it will keep."""

    def keeps(self, thread: Thread, model: str) -> bool:
        """Whether an episode may go on with its version."""

    async def policy(self, version: str) -> LocalPolicy: ...


@dataclass(frozen=True)
class Gateway:
    versions: Versions
    record: Callable[[Thread, Record], None] | None = None
    defaults: Sampling = field(default_factory=lambda: Sampling(max_tokens=MAX_TOKENS))
    temperature: float | None = None  # whatever a client asks for
    is_live: bool = True
    threads: Threads = field(default_factory=Threads)

    async def answer(self, ask: Ask, caller: Caller, prefix: str) -> AsyncGenerator[Reply | str]:
        """Gives `Pieces`. A reply that its client does not wait for is given up, and never recorded."""
        started, ask = time.monotonic(), replace(ask, tools=labelled(ask.tools))
        place = self.threads.place(ask, caller)
        thread = place.thread
        if not (thread and len(thread.links) < MOST_REPLIES and self.versions.keeps(thread, ask.model)):
            thread = self.versions.begin(caller.user, ask.model)
        policy = await self.versions.policy(thread.version)
        context = context_for(policy.chat, place.messages, ask.tools, policy.max_context)
        if (grammar := grammar_for(policy.chat, ask)) and (fault := policy.engine.model.masks.fault(grammar)):
            raise Refusal(400, f"The schema cannot be enforced: {fault[:300]}. Simplify it.")
        reply = Reply(prefix + secrets.token_hex(12), thread.version, int(time.time()), len(context))
        yield reply

        texts, sent = asyncio.Queue[str | None](), ""
        speaking = asyncio.create_task(
            Speaker(policy, ask, context, grammar).speak(
                self._sampling(ask), texts.put_nowait if ask.stream else None, is_live=self.is_live
            )
        )
        speaking.add_done_callback(lambda _: texts.put_nowait(None))
        try:
            while (text := await texts.get()) is not None:
                if len(text) > len(sent):
                    yield text[len(sent) :]
                    sent = text
        finally:
            speaking.cancel()
        speech = speaking.result()
        turn, calls = speech.turn, tuple(replace(call, id=_call_id()) for call in speech.calls)
        text = turn.text if turn.text.startswith(sent) else sent
        if text != sent:
            yield text[len(sent) :]

        link = Link.of(reply.id, thread, place, Message("assistant", text, calls), turn)
        replaced = self.threads.add(link)
        if self.record:
            self.record(thread, _record(link, turn, replaced, bool(ask.tools), time.monotonic() - started))
        thread.edits += sum(len(edits_of(call)) for call in calls) if self.record else 0
        yield replace(
            reply,
            tokens=len(turn.ids),
            text=text,
            calls=calls,
            finish="calls" if calls else "length" if turn.cut_off else "stop" if speech.stop else "end",
            stop=speech.stop,
        )

    def _sampling(self, ask: Ask) -> Sampling:
        asked = self.defaults.temperature if ask.temperature is None else ask.temperature
        asked = asked if self.temperature is None else self.temperature
        return Sampling(
            asked if asked >= _LEAST_TEMPERATURE else 0,
            self.defaults.top_p if ask.top_p is None else max(ask.top_p, _LEAST_TOP_P),
            ask.max_tokens or self.defaults.max_tokens,
            secrets.randbits(63) if ask.seed is None else ask.seed,
        )


def _call_id() -> str:
    """Mistral's templates insist on nine letters or digits."""
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(9))


def _record(link: Link, whole: Turn, replaced: Link | None, has_tools: bool, seconds: float) -> Record:
    place, thread = link.place, link.thread
    parent = place.parent if place.parent and place.parent.thread is thread else None
    is_continuation = bool(parent and place.base)
    turn = link.turn if is_continuation else whole
    heard = [*takewhile(lambda message: message.role != "assistant", place.said[::-1])][::-1]
    state = str(thread.edits or "")
    malformed = (call for call in turn.calls if call.error)
    messages = (
        *(place.system if len(thread.links) == 1 else ()),
        *(
            replace(m, refused=m.refused or bool(_ERROR.match(m.text)), state=state)
            if m.role == "tool"
            else m
            for m in heard
            if parent or m.role != "tool"
        ),
        replace(link.message, turn=turn),
        *(
            Message("tool", f"not run: {call.error}", (call,), refused=True, state=state)
            for call in malformed
        ),
    )
    return Record(
        link.id,
        messages,
        parent.id if parent else "",
        replaced.id if replaced else "",
        _follow_up(place, heard, has_tools) if parent else "",
        seconds,
        is_continuation,
    )


def _follow_up(place: Place, heard: Sequence[Message], has_tools: bool) -> str:
    """What a person said. An agent also speaks as the user, to answer a command that came as text."""
    assert place.parent
    turn = place.parent.turn
    is_command = not has_tools and bool(_COMMAND.search(turn.text) or parse(turn.text.lstrip()[:200], ()))
    if is_command or any(call.error for call in turn.calls):
        return ""
    return "\n".join(message.text for message in heard if message.role == "user")
