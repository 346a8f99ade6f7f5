"""A policy that a function decides for."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from huerto.chat.calls import render
from huerto.chat.template import Chat
from huerto.chat.wire import call_id, likely_tokens
from huerto.types import Call, Message, Offer, Sampling, Turn

Script = Callable[[Sequence[Message], Offer], Sequence[Call] | str]


@dataclass(frozen=True)
class ScriptedPolicy:
    """With a `chat`, its turns carry the tokens that a model would have had to sample."""

    script: Script
    chat: Chat | None = None
    max_context: int | None = None

    async def act(self, messages: Sequence[Message], offer: Offer, sampling: Sampling) -> Turn:
        reply = self.script(messages, offer)
        if isinstance(reply, str):
            turn = Turn(reply)
        else:
            calls = tuple(replace(call, id=call_id(number)) for number, call in enumerate(reply))
            turn = Turn(render(calls, offer.tools), calls)
        if self.chat is None:
            return turn
        ids = (
            self.chat.write_prose(reply)
            if isinstance(reply, str)
            else self.chat.write(turn.calls, offer.tools)
        )
        return replace(turn, context=self.chat.context(messages, offer.tools), ids=ids)

    def tokens(self, messages: Sequence[Message], offer: Offer) -> int:
        return len(self.chat.context(messages, offer.tools)) if self.chat else likely_tokens(messages)

    def seat(self) -> AbstractContextManager[object]:
        return nullcontext()
