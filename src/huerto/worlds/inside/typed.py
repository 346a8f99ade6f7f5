"""An environment's methods as tools. The user's interpreter may lack pydantic, so few types are known."""

from __future__ import annotations

import inspect
import json
import types
import typing
from collections.abc import Callable
from typing import Any

from .interface import Fault, answer

_NAMES: dict[Any, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
    list: "array",
    dict: "object",
}
_UNIONS = (typing.Union, getattr(types, "UnionType", typing.Union))


def described(env: Any) -> list[tuple[str, str, dict[str, Any]]]:
    """The name, the description and the JSON schema of each tool."""
    names = getattr(env, "tools", None) or []
    if not isinstance(names, (list, tuple)) or not all(isinstance(name, str) for name in names):
        raise Fault("interface", "found that `tools` is not a list of names. List methods, or rename it.")
    tools = []
    for name in dict.fromkeys(names):
        try:
            if not (name.isascii() and callable(method := getattr(env, name, None))):
                raise TypeError("there is no such method with an ASCII name")
            if not (description := inspect.getdoc(method)):
                raise TypeError("it has no docstring to tell the agent what it does")
            is_unbound = isinstance(env, type) and inspect.isfunction(method)
            tools.append(
                (name, description, _schema_of(types.MethodType(method, env) if is_unbound else method))
            )
        except (TypeError, NameError) as error:
            fix = (
                "It needs a docstring, and types from str, int, float, bool, list, dict, Literal and unions."
            )
            raise Fault("interface", f"found that {name} cannot be a tool: {error}. {fix}") from None
    return tools


def step(env: Any, name: str, arguments: dict[str, Any], schemas: dict[str, Any]) -> dict[str, Any]:
    """`schemas` keeps those that it has read, by the tool's name."""
    if not getattr(env, "tools", None):
        return answer(env.step(arguments["action"]))
    if name not in schemas:
        schemas[name] = _schema_of(getattr(env, name))
    return run(getattr(env, name), arguments, schemas[name])


def run(method: Callable[..., Any], arguments: dict[str, Any], whole: Any = None) -> dict[str, Any]:
    for key, schema in (whole or _schema_of(method))["properties"].items():
        if key in arguments and not _fits(arguments[key], schema):
            return _refusal(f"{key} must fit {json.dumps(schema)}")
    try:
        result = method(**arguments)
    except ValueError as error:
        return _refusal(str(error) or "refused")
    if not isinstance(result, (str, tuple, list)):
        kind = type(result).__name__
        raise Fault(
            "interface", f"got a {kind} from the tool {method.__name__}. Return text, or five values."
        )
    return answer((result, 0, False, False, {}) if isinstance(result, str) else result)


def _refusal(text: str) -> dict[str, Any]:
    return {**answer((text, 0, False, False, {})), "refused": True}


def _schema_of(method: Callable[..., Any]) -> dict[str, Any]:
    hints, parameters = typing.get_type_hints(method), inspect.signature(method).parameters
    for key, p in parameters.items():
        if key not in hints or p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY):
            raise TypeError(f"its parameter {key!r} has no type, or cannot be given by name")
    required = [key for key, p in parameters.items() if p.default is p.empty]
    return {"properties": {key: _schema(hints[key]) for key in parameters}, "required": required}


def _schema(hint: Any) -> dict[str, Any]:
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint is Any:
        return {}
    if origin is typing.Literal and all(type(part) in _NAMES for part in parts):
        return {"enum": list(parts)}
    if origin in _UNIONS:
        return {"anyOf": [_schema(part) for part in parts]}
    if origin not in _NAMES or (origin is dict and parts and parts[0] is not str):
        raise TypeError(f"JSON has no type {hint}")
    inner = {"items" if origin is list else "additionalProperties": _schema(parts[-1])} if parts else {}
    return {"type": _NAMES[origin], **inner}


def _fits(value: Any, schema: dict[str, Any]) -> bool:
    if "anyOf" in schema:
        return any(_fits(value, each) for each in schema["anyOf"])
    if "enum" in schema:
        return any(type(value) is type(each) and value == each for each in schema["enum"])
    found = _NAMES[type(value)]
    if schema.get("type", found) not in (found, "number" if found == "integer" else found):
        return False
    items = value.values() if found == "object" else value if found == "array" else ()
    return all(_fits(item, schema.get("items", schema.get("additionalProperties", {}))) for item in items)
