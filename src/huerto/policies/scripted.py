"""A policy that a function decides for."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from huerto.chat.calls import render
from huerto.chat.template import Chat
from huerto.types import Call, Message, Offer, Sampling, Turn

Script = Callable[[Sequence[Message], Offer], Sequence[Call]]


@dataclass(frozen=True)
class ScriptedPolicy:
    """With a `chat`, its turns carry the tokens that a model would have had to sample."""

    script: Script
    chat: Chat | None = None

    async def act(self, messages: Sequence[Message], offer: Offer, sampling: Sampling) -> Turn:
        calls = tuple(replace(call, id=f"call{n:05d}") for n, call in enumerate(self.script(messages, offer)))
        turn = Turn(render(calls, offer.tools), calls)
        if self.chat is None:
            return turn
        return replace(
            turn, context=self.chat.context(messages, offer.tools), ids=self.chat.write(calls, offer.tools)
        )

    def seat(self) -> AbstractContextManager[object]:
        return nullcontext()
