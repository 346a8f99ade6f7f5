"""A teacher's turns, in the tokens that the student would have had to sample."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from huerto.chat.template import Chat
from huerto.types import Message, Offer, Policy, Sampling, Turn

_TEACHER_TOKENS = 4096  # it may reason at length. Only its calls and summaries are taught


@dataclass(frozen=True)
class TaughtPolicy:
    teacher: Policy
    chat: Chat
    max_context: int | None = None  # the student's

    async def act(self, messages: Sequence[Message], offer: Offer, sampling: Sampling) -> Turn:
        roomy = replace(sampling, max_tokens=max(sampling.max_tokens, _TEACHER_TOKENS))
        turn = await self.teacher.act(messages, offer, roomy)
        calls = turn.calls[: self.chat.max_calls]
        if offer.prose or not calls or turn.cut_off or any(call.error for call in calls):
            ids = self.chat.write_prose(turn.text)
        else:
            ids = self.chat.write(calls, offer.tools)
        return replace(turn, calls=calls, context=self.chat.context(messages, offer.tools), ids=ids)

    def tokens(self, messages: Sequence[Message], offer: Offer) -> int:
        return len(self.chat.context(messages, offer.tools))

    def seat(self) -> AbstractContextManager[object]:
        return self.teacher.seat()
