"""A conversation as token ids, through the model's own chat template.

A context is the last turn's context, then its sampled ids, then the new messages. So nothing that was
sampled is encoded again, whatever the template would do to an earlier turn.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from huerto.chat import calls as compact
from huerto.chat.wire import as_dicts, read_calls
from huerto.errors import InputError
from huerto.types import Call, Message, Syntax, ToolSpec

_ASK = Message("user", "?")
_PROBE = ToolSpec("probe_tool", "Shows whether a template renders tools.")

# How to read JSON calls in <tool_call> tags, for tokenizers that write them but bring no parser.
_TAGGED_JSON = {
    "start_anchor": "<|im_start|>assistant\n",
    "fields": {
        "tool_calls": {
            "open": "<tool_call>",
            "close": "</tool_call>",
            "repeats": True,
            "content": "json",
            "transform": {"function": "{content}"},
        },
        "thinking": {"open": "<think>", "close": "</think>", "content": "text"},
        "content": {"content": "text"},
    },
}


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
        self._parser = self._native_parser()
        if syntax == "native" and self._parser is None:
            raise InputError(f"{name} has no native tool calls that huerto can read. Use --syntax compact.")
        self.syntax: Syntax = syntax or ("native" if self._parser else "compact")
        if not self._ends(self._encode([_ASK, Message("assistant", "!")], (), prompt=False)):
            raise InputError(
                f"The chat template of {name} closes a turn with none of its end tokens {sorted(end_ids)}. "
                "Add the closing token to eos_token_id in generation_config.json."
            )

    def context(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> tuple[int, ...]:
        """The ids from which the next turn is sampled."""
        last = max((i for i, m in enumerate(messages) if m.turn and m.turn.ids), default=None)
        if last is None or (turn := messages[last].turn) is None:
            return tuple(self._encode(messages, tools, prompt=True))
        # A stand-in for the turn shows what the template puts between its end and the next turn.
        calls = tuple(Call(call.name, id=call.id) for call in turn.calls)
        before = [_ASK, Message("assistant", "" if calls and self.syntax == "native" else "!", calls)]
        closed = len(self._ends(self._encode(before, (), prompt=False)))
        after = self._encode([*before, *messages[last + 1 :]], (), prompt=True)
        end = self._ends(after)[closed - 1]
        return (*turn.context, *turn.ids, *after[end + (turn.ids[-1] in self._end_ids) :])

    def read(
        self, context: Sequence[int], ids: Sequence[int], tools: Sequence[ToolSpec]
    ) -> tuple[str, tuple[Call, ...]]:
        """The text and the calls of a sampled turn."""
        body = list(ids[:-1] if ids and ids[-1] in self._end_ids else ids)
        text: str = self._tokenizer.decode(body, clean_up_tokenization_spaces=False)
        if self.syntax == "compact":
            return text, compact.parse(text, tools)
        try:
            schemas = [tool.schema() for tool in tools]
            reply = self._tokenizer.parse_response(body, self._parser, prefix=list(context), tools=schemas)
        except (ValueError, KeyError, TypeError):
            return text, (Call("unknown", error="the call could not be parsed", id="call00000"),)
        return reply.get("content") or "", read_calls(reply, tools)

    def write(self, calls: Sequence[Call], tools: Sequence[ToolSpec]) -> tuple[int, ...]:
        """The ids of a turn that makes these calls, end token included."""
        text = compact.render(calls, tools) if self.syntax == "compact" else ""
        prompt = self._encode([_ASK], (), prompt=True)
        whole = self._encode([_ASK, Message("assistant", text, tuple(calls))], (), prompt=False)
        shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(prompt, whole, strict=False)))
        return tuple(whole[shared : self._ends(whole)[-1] + 1])

    def _encode(self, messages: Sequence[Message], tools: Sequence[ToolSpec], *, prompt: bool) -> list[int]:
        ids: list[int] = self._tokenizer.apply_chat_template(
            as_dicts(messages, self.syntax),
            tools=[tool.schema() for tool in tools] if tools and self.syntax == "native" else None,
            add_generation_prompt=prompt,
            sanitize_control_tokens=True,
            return_dict=False,
        )
        return ids

    def _ends(self, ids: Sequence[int]) -> list[int]:
        return [index for index, token in enumerate(ids) if token in self._end_ids]

    def _native_parser(self) -> Any:
        rows = as_dicts([_ASK], "native")
        text = self._tokenizer.apply_chat_template(rows, tools=[_PROBE.schema()], tokenize=False)
        if _PROBE.name not in text:
            return None
        tagged = '<tool_call>\n{"name"' in text and "<|im_start|>" in text
        return getattr(self._tokenizer, "response_template", None) or (_TAGGED_JSON if tagged else None)
