"""A model in our own engine: the policy that can be trained."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property

from huerto.chat.grammar import turn_grammar
from huerto.chat.template import Chat
from huerto.engine.engine import Engine
from huerto.model.network import Model
from huerto.tools.toolbox import TOOLS
from huerto.types import Call, Message, Offer, Sampling, Syntax, Turn

_EDIT = Call("edit", {"path": "a.py", "old": "a", "new": "f(a)"}, id="call00001")
_USUAL_TURNS = (
    [Call("finish", id="call00000")],
    [Call("undo", id="call00000")],
    [_EDIT, Call("test", id="call00002")],
)


@dataclass(frozen=True)
class LocalPolicy:
    engine: Engine
    chat: Chat
    mask: bool = False
    stream: Callable[[str], None] | None = None  # is given a turn's text as it is sampled

    @classmethod
    def of(cls, model: Model, syntax: Syntax | None = None, *, mask: bool = False) -> LocalPolicy:
        return cls(Engine(model), Chat(model.tokenizer, model.end_ids, syntax), mask)

    async def act(self, messages: Sequence[Message], offer: Offer, sampling: Sampling) -> Turn:
        context = self.chat.context(messages, offer.tools)
        grammar, sent = turn_grammar(offer) if self.mask and not offer.prose else None, 0

        def watch(ids: Sequence[int]) -> None:
            nonlocal sent
            # A token can end in the middle of a character.
            text = self.engine.model.tokenizer.decode(list(ids), skip_special_tokens=True).rstrip("\ufffd")
            if self.stream and len(text) > sent:
                self.stream(text[sent:])
                sent = len(text)

        turn = await self.engine.sample(
            context, sampling, grammar, self._phrases, watch if self.stream else None
        )
        if self.stream:
            watch(turn.ids)
        text, calls = self.chat.read(context, turn.ids, offer.tools)
        return replace(turn, text=text, calls=calls)

    @property
    def max_context(self) -> int:
        return self.engine.max_context

    def tokens(self, messages: Sequence[Message], offer: Offer) -> int:
        return len(self.chat.context(messages, offer.tools))

    def seat(self) -> AbstractContextManager[object]:
        return self.engine.seat()

    @cached_property
    def _phrases(self) -> list[int]:
        """For the engine to draft from."""
        specs = [tool.spec for tool in TOOLS.values()]
        return [token for calls in _USUAL_TURNS for token in self.chat.write(calls, specs)]
