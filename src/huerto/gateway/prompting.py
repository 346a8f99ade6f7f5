"""From a client's request to what the engine needs: a context and a grammar."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from keyword import iskeyword

from jinja2 import TemplateError

from huerto.chat.calls import render, with_tools
from huerto.chat.grammar import MAX_CALLS, calls_grammar, prefix_grammar
from huerto.chat.template import Chat
from huerto.gateway.exchange import Ask, Refusal
from huerto.tools.toolbox import TOOLS
from huerto.types import Call, Message, Parameter, ToolSpec

_MOST_CHARS_A_TOKEN = 16  # on average. Above it, a conversation is refused before it is tokenised


def labelled(tools: Sequence[ToolSpec]) -> tuple[ToolSpec, ...]:
    """The compact syntax needs a name to be one word of Python."""
    taken, found = {tool.name for tool in tools}, []
    for tool in tools:
        if (label := re.sub(r"\W|^(?=\d)", "_", tool.name)) != tool.name or iskeyword(label):
            while label in taken or iskeyword(label):
                label += "_"
            taken.add(label)
            tool = replace(tool, renamed=label)
        found.append(tool)
    return tuple(found)


def context_for(
    chat: Chat, messages: Sequence[Message], tools: Sequence[ToolSpec], limit: int
) -> tuple[int, ...]:
    """If a message carries its turn, the context goes on from that turn's own tokens."""
    chars = sum(len(m.text) + (len(str(m.calls)) if m.role == "assistant" else 0) for m in messages)
    chars += len(str(tools))
    size = f"{chars} characters"
    if chars < _MOST_CHARS_A_TOKEN * limit:
        try:
            context = chat.context(_compact(messages, tools) if chat.syntax == "compact" else messages, tools)
        except TemplateError as error:
            raise Refusal(400, f"The model's chat template refuses these messages: {error}") from None
        if len(context) < limit:
            return context
        size = f"{len(context)} tokens"
    # Clients know a full context by these words, and then summarise.
    raise Refusal(
        400,
        f"The prompt is too long: it has {size}, and this model's maximum context length is {limit} tokens. "
        "Shorten the conversation.",
        "context_length_exceeded",
        "messages",
    )


def grammar_for(chat: Chat, ask: Ask) -> str | None:
    if ask.choice != "required":
        return (
            f"start: %json {ask.schema}" if ask.schema and not (ask.tools and ask.choice == "auto") else None
        )
    tools = [tool for tool in ask.tools if tool.name in (ask.chosen or [tool.name])]
    if chat.syntax == "compact":
        return calls_grammar(tools, 1 if ask.is_one_call else MAX_CALLS)
    # In a native syntax, the turn must begin as every call to one of these tools does.
    turns = [
        chat.write([Call(tool.name, some)], ask.tools) for tool in tools[:8] for some in ({}, {"a": "b"})
    ]
    turns += [chat.write([Call("_")], ask.tools)] * (len(tools) > 8)
    return prefix_grammar(
        ids[0] for ids in takewhile(lambda ids: len({*ids}) == 1, zip(*turns, strict=False))
    )


def _compact(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> list[Message]:
    """huerto's own tools are listed as its harness lists them, so a trained model sees what it knows."""
    last = max((at for at, message in enumerate(messages) if message.turn), default=None)
    if last is not None:
        return [messages[last], *(_written(message, tools) for message in messages[last + 1 :])]
    written = [_written(message, tools) for message in messages]
    if not tools:
        return written
    prompt = written.pop(0).text if written[0].role == "system" else ""
    own = {tool.name for tool in tools if tool.name in TOOLS and TOOLS[tool.name].spec == tool}
    return [Message("system", with_tools(prompt, tools, undescribed=own).strip()), *written]


def _written(message: Message, tools: Sequence[ToolSpec]) -> Message:
    if message.role != "assistant":
        return message
    lines = [message.text]
    for call in message.calls:
        past = ToolSpec(call.name, "", tuple(map(Parameter, call.arguments)))  # it may be offered no longer
        lines.append(render([call], [past, *tools]))
    return replace(message, text="\n".join(filter(None, lines)))
