"""A request's conversation and tools as huerto's records, whichever vendor's form they came in."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from huerto.chat.wire import tool_spec
from huerto.gateway.dialects.fields import Object, Part, invalid
from huerto.gateway.exchange import Ask
from huerto.types import Call, Message, ToolSpec

_ARGUMENTS = TypeAdapter[dict[str, Any]](Object)


def joined(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, texts))


def text_of(parts: Sequence[Part]) -> str:
    return joined(part.text or part.refusal for part in parts)


def call_of(id: str, name: str, arguments: str) -> Call:
    try:
        return Call(name, _ARGUMENTS.validate_json(arguments or "{}"), id=id)
    except ValidationError:
        return Call(name, error="the arguments must be a JSON object", id=id)


def result_of(id: str, text: str, refused: bool = False) -> Message:
    """`conversation` finds the call that it answers."""
    return Message("tool", text, (Call("", id=id),), refused=refused)


def conversation(param: str, given: Iterable[Message], *, has_past: bool = False) -> tuple[Message, ...]:
    """Each reply as one message, and each result with its call, unless that may be in an unseen past."""
    runs: list[list[Message]] = []
    calls: dict[str, Call] = {}
    for message in given:
        if message.role == "assistant":
            calls.update((call.id, call) for call in message.calls)
        elif message.role == "user" and not message.text:
            raise invalid(param, "", "it must not be empty. Give it text, or drop it.", "A user message in ")
        elif message.role == "tool" and (id := message.calls[0].id) in calls:
            message = replace(message, calls=(calls[id],))
        elif message.role == "tool" and not has_past:
            rule = "a tool's result must name the id of an earlier call. Send the assistant's call before it."
            raise invalid(param, id, rule, "A call id in ")
        if runs and runs[-1][0].role == message.role == "assistant":
            runs[-1].append(message)
        else:
            runs.append([message])
    if not runs:
        raise invalid(param, [], "there must be a message to answer. Add one.")
    if (last := runs[-1][-1]).role == "assistant":
        rule = "this server cannot continue an assistant's message. End with a user's, or a tool's result."
        raise invalid(param, last.text, rule, "The last message of ")
    return tuple(
        replace(run[0], text=joined(m.text for m in run), calls=tuple(c for m in run for c in m.calls))
        for run in runs
    )


def spec_of(param: str, name: str, description: str, schema: dict[str, Any]) -> ToolSpec:
    if "definitions" in schema and "$defs" not in schema:
        # A spec keeps definitions only under their newer name.
        schema = json.loads(json.dumps(schema).replace('"$ref": "#/definitions/', '"$ref": "#/$defs/'))
        schema["$defs"] = schema.pop("definitions")
    properties, required = schema.get("properties", {}), schema.get("required", [])
    if schema.get("type", "object") != "object" or schema.keys() & {"$ref", "anyOf", "oneOf", "allOf"}:
        rule = "a tool's schema must be of one plain object. List the arguments under its properties."
    elif not isinstance(properties, dict) or not all(map(_is_schema, properties.values())):
        rule = "properties must give a JSON schema, as an object, for each argument. Correct them."
    elif not isinstance(required, list) or not all(isinstance(k, str) and k in properties for k in required):
        rule = "required must be a list of names from properties. Correct it."
    elif not isinstance(schema.get("$defs", {}), dict):
        rule = "$defs must be an object of schemas. Correct it."
    else:
        return tool_spec(name, description, schema)
    raise invalid(param, schema, rule)


def _is_schema(about: object) -> bool:
    """As far as a tool's signature reads it."""
    if not isinstance(about, dict) or not isinstance(about.get("enum", []), list):
        return False
    options = about.get("anyOf", [])
    return isinstance(options, list) and all(isinstance(option, dict) for option in options)


def with_tools(
    ask: Ask, tools: Sequence[ToolSpec], choice: Literal["auto", "none", "required"], names: Sequence[str]
) -> Ask:
    """`names` are the tools that may be called, if not all."""
    counts = Counter(tool.name for tool in tools)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise invalid("tools", repeated[0], "two tools have this name. Rename one.", "A name in ")
    if unknown := [name for name in names if name not in counts]:
        raise invalid("tool_choice", unknown[0], "no tool has this name. Add it to tools, or choose another.")
    if choice == "required":
        if not tools:
            raise invalid("tools", [], "tool_choice demands a call. Give a tool, or leave tool_choice out.")
        return replace(ask, tools=tuple(tools), choice=choice, chosen=tuple(dict.fromkeys(names)))
    allowed = set(names or counts)
    return replace(ask, tools=tuple(tool for tool in tools if tool.name in allowed), choice=choice)
