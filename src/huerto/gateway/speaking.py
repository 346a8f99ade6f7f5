"""Samples one reply, and reads it as the client should see it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from huerto.chat.calls import parse, prose_of, without_reasoning
from huerto.gateway.exchange import Ask
from huerto.policies.local import LocalPolicy
from huerto.types import Call, Sampling, Turn

_REASONING = ("<think>", "[THINK]")
_OPENINGS = ("<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>")
_MAY_BE_A_CALL = {
    "compact": re.compile(r"^[ \t]*(\w+\(|\w*\Z)", re.MULTILINE),
    "native": re.compile(r"\A\s*\{"),
}


@dataclass(frozen=True)
class Speech:
    turn: Turn  # with every call, whole or not
    stop: str | None

    @property
    def calls(self) -> tuple[Call, ...]:
        """For the client to run. If one is malformed, it gets none, and the turn as plain text."""
        return () if any(call.error for call in self.turn.calls) else self.turn.calls


class Speaker:
    def __init__(self, policy: LocalPolicy, ask: Ask, context: Sequence[int], grammar: str | None) -> None:
        self._policy, self._ask, self._context, self._grammar = policy, ask, context, grammar
        self._reads_calls = bool(ask.tools) and ask.choice != "none"
        self._opening = "<think>" * (not grammar and policy.chat.opens_reasoning(context))
        self._checked = 0  # tokens, for the end that the client asked for
        self._end: int | None = None

    async def speak(
        self, sampling: Sampling, stream: Callable[[str], None] | None, *, is_live: bool
    ) -> Speech:
        """`stream` is given the text so far, as far as no later token can change it."""

        def watch(ids: list[int]) -> bool:
            is_over = self._is_over(ids)
            if stream and not is_over:
                stream(self._settled(ids))
            return is_over

        turn = await self._policy.engine.sample(
            self._context, sampling, self._grammar, watch=watch, is_live=is_live
        )
        if self._is_over(turn.ids):  # a step can draw past the end
            end = self._end
            turn = replace(
                turn,
                ids=turn.ids[:end],
                logprobs=turn.logprobs[:end],
                versions=turn.versions[:end],
                cut_off=False,
            )
        text = self._text(turn.ids)
        at, stop = min(((text.find(s), s) for s in self._ask.stop if s in text), default=(None, None))
        text = text[:at]
        prose, calls = self._read(turn.ids, text) if self._reads_calls else (text, ())
        if turn.cut_off:
            calls = tuple(replace(call, error="the reply was cut off") for call in calls)
        shown = text.strip() if any(call.error for call in calls) else prose
        return Speech(replace(turn, text=shown, calls=calls, is_served=True), stop)

    def _text(self, ids: Sequence[int]) -> str:
        return without_reasoning(self._opening + self._policy.chat.text(ids))

    def _read(self, ids: Sequence[int], text: str) -> tuple[str, tuple[Call, ...]]:
        ask, chat = self._ask, self._policy.chat
        if chat.syntax == "compact":
            prose, lines = prose_of(text)
            calls = parse(lines, ask.tools)
        else:
            prose, calls = chat.read(self._context, ids, ask.tools)
        return (prose if calls else text).strip(), tuple(
            replace(call, error="the request does not allow this call")
            if call.name not in (ask.chosen or [call.name]) or (number and ask.is_one_call)
            else call
            for number, call in enumerate(calls)
        )

    def _is_over(self, ids: Sequence[int]) -> bool:
        """At the first token that completes a stop string, or the one call that was asked for."""
        ask = self._ask
        takes_one = self._reads_calls and ask.is_one_call and not self._grammar
        while (ask.stop or takes_one) and self._end is None and self._checked < len(ids):
            self._checked += 1
            text = self._text(some := ids[: self._checked])
            calls = self._read(some, text)[1] if takes_one and text.rstrip().endswith((")", ">")) else ()
            if any(stop in text for stop in ask.stop) or (calls and not calls[0].error):
                self._end = self._checked
        return self._end is not None

    def _settled(self, ids: Sequence[int]) -> str:
        text = self._text(ids).rstrip("\ufffd")  # a token can end in the middle of a character
        end = len(text)
        for mark in (*self._ask.stop, *_REASONING, *_OPENINGS * self._reads_calls):
            begun = (
                len(text) - n for n in range(min(len(mark), len(text)), 0, -1) if text.endswith(mark[:n])
            )
            end = min(end, text.find(mark) if mark in text else next(begun, end))
        if not self._reads_calls:
            return text[:end]
        call = _MAY_BE_A_CALL[self._policy.chat.syntax].search(text)
        return text[: min(end, call.start()) if call else end].strip()
