"""A conversation as token ids, through the model's own chat template.

A context is the last turn's context, then its sampled ids, then the new messages. So nothing that was
sampled is encoded again, whatever the template would do to an earlier turn.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count, takewhile
from typing import Any

from jinja2 import TemplateError
from tokenizers.decoders import DecodeStream

from huerto.chat import calls as compact
from huerto.chat.reader import Reader, readers
from huerto.chat.wire import as_dicts, call_id
from huerto.errors import InputError
from huerto.types import Call, Message, Parameter, Syntax, ToolSpec

_ASK = Message("user", "?")
_PROBE = ToolSpec("probe_tool", "Shows how a template renders tools.", (Parameter("text"),))
_PROBE_CALL = Call(_PROBE.name, {"text": "a b"}, id=call_id(0))


class Chat:
    """One tokenizer, its end tokens and a call syntax. By default, the native one if it has one."""

    def __init__(self, tokenizer: Any, end_ids: Sequence[int], syntax: Syntax | None = None) -> None:
        name = tokenizer.name_or_path
        if not tokenizer.chat_template:
            raise InputError(
                f"{name} has no chat template, and the harness needs one. Use an instruct model."
            )
        self._tokenizer = tokenizer
        self._end_ids = frozenset(end_ids)
        # Redraws of a turn, and the rollouts of a group, ask for the same messages again and again.
        self._render = lru_cache(maxsize=512)(self._apply_template)
        if not self._ends(self._encode([_ASK, Message("assistant", "!")], "compact")):
            raise InputError(
                f"The chat template of {name} closes a turn with none of its end tokens {sorted(end_ids)}. "
                "Add the closing token to eos_token_id in generation_config.json."
            )
        self._reader = None if syntax == "compact" else self._native_reader()
        if syntax == "native" and self._reader is None:
            raise InputError(f"{name} has no native tool calls that huerto can read. Use --syntax compact.")
        self.syntax: Syntax = "native" if self._reader else "compact"
        # The most calls that a turn can hold, if the template has a limit.
        self.max_calls = 1 if self._reader and not self._takes_two_calls() else None

    def context(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> tuple[int, ...]:
        """The ids from which the next turn is sampled."""
        last = max((i for i, m in enumerate(messages) if m.turn and m.turn.ids), default=None)
        if last is None or (turn := messages[last].turn) is None:
            return self._encode(messages, self.syntax, tools, prompt=True)
        # A stand-in for the turn shows what the template puts between its end and the next turn.
        calls = tuple(Call(call.name, id=call.id) for call in turn.calls[: self.max_calls])
        before = [_ASK, Message("assistant", "" if calls and self.syntax == "native" else "!", calls)]
        closed = len(self._ends(self._encode(before, self.syntax)))
        after = self._encode([*before, *messages[last + 1 :]], self.syntax, prompt=True)
        end = self._ends(after)[closed - 1]
        return (*turn.context, *turn.ids, *after[end + (turn.ids[-1] in self._end_ids) :])

    def read(
        self, context: Sequence[int], ids: Sequence[int], tools: Sequence[ToolSpec]
    ) -> tuple[str, tuple[Call, ...]]:
        """The text and the calls of a sampled turn. Its reasoning is in neither."""
        ended = bool(ids) and ids[-1] in self._end_ids
        body = ids[:-1] if ended else ids
        if self._reader:
            return self._reader.read(context, body, tools, ended=ended)
        text = self._decode(body)
        # A block that the prompt opens counts only once it is closed, since the mask allows only calls.
        if "</think>" in text and self.opens_reasoning(context):
            text = "<think>" + text
        return compact.without_reasoning(text), compact.parse(text, tools)

    def opens_reasoning(self, context: Sequence[int]) -> bool:
        return self._decode(context[-8:]).rstrip().endswith("<think>")

    def text(self, ids: Sequence[int]) -> str:
        """All that these tokens say, but for an end token at their end."""
        return self._decode(ids[:-1] if ids and ids[-1] in self._end_ids else ids)

    def write(self, calls: Sequence[Call], tools: Sequence[ToolSpec]) -> tuple[int, ...]:
        """The ids of a turn that makes the first `max_calls` of these calls, end token included."""
        text = compact.render(calls, tools) if self.syntax == "compact" else ""
        return self._turn_ids(text, calls[: self.max_calls], self.syntax)

    def write_prose(self, text: str) -> tuple[int, ...]:
        return self._turn_ids(text, (), self.syntax)

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """Each token's text. One that ends inside a character has none, and the next has all of it."""
        stream, tokenizer = DecodeStream(skip_special_tokens=False), self._tokenizer.backend_tokenizer
        return [stream.step(tokenizer, token) or "" for token in ids]

    def _turn_ids(self, text: str, calls: Sequence[Call], syntax: Syntax) -> tuple[int, ...]:
        named = tuple(replace(call, id=call.id or call_id(n)) for n, call in enumerate(calls))
        prompt = self._encode([_ASK], syntax, prompt=True)
        whole = self._encode([_ASK, Message("assistant", text, named)], syntax)
        shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(prompt, whole, strict=False)))
        ids = whole[shared : max(self._ends(whole), default=-1) + 1]
        # A prompt's last newline can be tokenised otherwise once a turn follows it, as after "<think>".
        given = self._decode(prompt[shared:])
        if not given or not self._decode(ids).startswith(given):
            return ids
        spanned = next(n for n in count(1) if self._decode(ids[:n]).startswith(given))
        rest = self._decode(ids[:spanned]).removeprefix(given)
        return (*self._tokenizer.encode(rest, add_special_tokens=False), *ids[spanned:])

    def _encode(
        self,
        messages: Sequence[Message],
        syntax: Syntax,
        tools: Sequence[ToolSpec] = (),
        prompt: bool = False,
    ) -> tuple[int, ...]:
        rows = json.dumps(as_dicts(messages, syntax))
        return self._render(rows, tuple(tools) if syntax == "native" else (), prompt)

    def _apply_template(self, rows: str, tools: tuple[ToolSpec, ...], prompt: bool) -> tuple[int, ...]:
        ids = self._tokenizer.apply_chat_template(
            json.loads(rows),
            tools=[tool.schema() for tool in tools] or None,
            add_generation_prompt=prompt,
            sanitize_control_tokens=True,
            return_dict=False,
        )
        return tuple(ids)

    def _decode(self, ids: Sequence[int]) -> str:
        text: str = self._tokenizer.decode(list(ids), clean_up_tokenization_spaces=False)
        return text

    def _ends(self, ids: Sequence[int]) -> list[int]:
        return [index for index, token in enumerate(ids) if token in self._end_ids]

    def _native_reader(self) -> Reader | None:
        """The reader that gets back a call which the template wrote, or else the tokenizer's own."""
        try:
            context = self._encode([_ASK], "native", [_PROBE], prompt=True)
            body = self._turn_ids("", [_PROBE_CALL], "native")[:-1]
        except (TemplateError, TypeError):
            return None
        if _PROBE.name not in self._decode(context):
            return None
        for reader in readers(self._tokenizer):
            if reader.read(context, body, [_PROBE], ended=True)[1] == (_PROBE_CALL,):
                return reader
        own = getattr(self._tokenizer, "response_template", None)
        return Reader(self._tokenizer, own) if own else None

    def _takes_two_calls(self) -> bool:
        try:
            return self._decode(self._turn_ids("", [_PROBE_CALL] * 2, "native")).count(_PROBE.name) > 1
        except TemplateError:
            return False
