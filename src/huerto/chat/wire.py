"""Messages as the dictionaries that chat templates and endpoints take, and their tool calls read back."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from huerto.chat.calls import checked
from huerto.types import Call, Message, Parameter, Syntax, ToolSpec


def call_id(index: int) -> str:
    """For a call that has none. Mistral's templates insist on nine characters."""
    return f"call{index:05d}"


def tool_spec(name: str, description: str, schema: Mapping[str, Any], *, is_typed: bool = False) -> ToolSpec:
    """From the JSON schema of the arguments. The required ones come first, as they do in a call.

    With `is_typed`, a plain string keeps its schema too.
    """
    required, parameters = set(schema.get("required", ())), []
    for key, titled in schema.get("properties", {}).items():
        about = {k: v for k, v in titled.items() if k != "title"}
        text = "" if about == {"type": "string"} and not is_typed else json.dumps(about)
        parameters.append(Parameter(key, key in required, text))
    ordered = tuple(sorted(parameters, key=lambda parameter: not parameter.required))
    return ToolSpec(name, description, ordered, json.dumps(schema["$defs"]) if "$defs" in schema else "")


def call_words(call: Call) -> str:
    return f"{call.name} {json.dumps(dict(call.arguments), ensure_ascii=False)}"


def call_lines(message: Message) -> list[str]:
    """Its calls, for reading."""
    return list(map(call_words, message.calls))


def likely_tokens(messages: Sequence[Message]) -> int:
    """What the endpoint last counted, and a token for every three characters since."""
    chars = 0
    for message in reversed(messages):
        if message.turn and message.turn.used_tokens:
            return message.turn.used_tokens + chars // 3
        chars += len(message.text) + (sum(map(len, call_lines(message))) if message.turn else 0)
    return chars // 3


def as_dicts(
    messages: Sequence[Message], syntax: Syntax, *, json_arguments: bool = False
) -> list[dict[str, Any]]:
    """Templates take a call's arguments as a mapping, and endpoints as JSON text."""
    rows: list[dict[str, Any]] = []
    for message in messages:
        row: dict[str, Any] = {"role": message.role, "content": message.text}
        if syntax == "compact" and message.role in ("tool", "user"):
            # Some templates insist that the roles alternate.
            if rows and rows[-1]["role"] == "user":
                rows[-1]["content"] += "\n" + message.text
                continue
            row["role"] = "user"
        elif message.role == "tool":
            row |= {"tool_call_id": message.calls[0].id, "name": message.calls[0].name}
        elif syntax == "native" and message.calls:
            encode = json.dumps if json_arguments else dict
            row["tool_calls"] = [
                {
                    "id": c.id,
                    "type": "function",
                    "function": {"name": c.name, "arguments": encode(c.arguments)},
                }
                for c in message.calls
            ]
        rows.append(row)
    return rows


def read_calls(reply: Mapping[str, Any], tools: Sequence[ToolSpec]) -> tuple[Call, ...]:
    """The checked calls of an assistant message in the native syntax."""
    calls = []
    for index, entry in enumerate(reply.get("tool_calls") or ()):
        name, id = "unknown", entry.get("id") or call_id(index)
        try:
            name, arguments = str(entry["function"]["name"]), entry["function"].get("arguments") or {}
            call = Call(name, {**(json.loads(arguments) if isinstance(arguments, str) else arguments)}, id=id)
        except (KeyError, TypeError, ValueError):
            call = Call(name, error="a call is a name and a JSON object of arguments", id=id)
        calls.append(checked(call, tools))
    return tuple(calls)
