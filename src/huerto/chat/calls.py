"""The compact call syntax, `edit("core.py", "a + b", "a - b")`, and the check that every call passes."""

import ast
import re
import warnings
from collections.abc import Container, Sequence
from dataclasses import replace

from huerto.types import Call, Parameter, ToolSpec

_STARTS_A_CALL = re.compile(r"\s*(\w+)\(")
_WHOLE_CALL = re.compile(r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|[^"')])*+\)""")
_REASONING = re.compile(r"\A\s*<think>.*?(</think>\s*|\Z)", re.DOTALL)
_ESCAPES = {code: f"\\x{code:02x}" for code in [*range(32), 127]} | str.maketrans(
    {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
)


def escape(text: str, quote: str) -> str:
    """What stands between the quotes of a literal for `text`."""
    return text.translate(_ESCAPES).replace(quote, "\\" + quote)


def literal(text: str) -> str:
    # A small model copies code far better when the copy needs no escapes.
    quote = "'" if '"' in text and "'" not in text else '"'
    return quote + escape(text, quote) + quote


def signature(tool: ToolSpec) -> str:
    names = (p.name + "?" * (not p.required) + _type_of(p) for p in tool.parameters)
    return f"{tool.label}({', '.join(names)})"


def with_tools(prompt: str, tools: Sequence[ToolSpec], undescribed: Container[str]) -> str:
    """A system prompt that teaches the syntax."""
    lines = (
        signature(tool) + f"  # {' '.join(tool.description.split())}" * (tool.name not in undescribed)
        for tool in tools
    )
    return "\n".join([f"{prompt} Write one call a line, with quoted arguments:", *lines])


def _type_of(parameter: Parameter) -> str:
    about = parameter.about
    if "enum" in about:
        return ": " + "|".join(map(value_text, about["enum"]))
    kinds = [str(option.get("type", "object")) for option in about.get("anyOf", [about])]
    return "" if kinds == ["string"] else ": " + "|".join(kinds)


def value_text(value: object) -> str:
    return literal(value) if isinstance(value, str) else repr(value)


def render(calls: Sequence[Call], tools: Sequence[ToolSpec]) -> str:
    by_name = {tool.name: tool for tool in tools}
    lines = []
    for call in calls:
        tool = by_name[call.name]
        given = [(at, p.name) for at, p in enumerate(tool.parameters) if p.name in call.arguments]
        # After an argument that is left out, the rest go by name.
        values = (
            f"{name}=" * (at != n) + value_text(call.arguments[name]) for n, (at, name) in enumerate(given)
        )
        lines.append(f"{tool.label}({', '.join(values)})")
    return "\n".join(lines)


def without_reasoning(text: str) -> str:
    """A reply less the think block that it starts with, closed or not."""
    return _REASONING.sub("", text)


def parse(text: str, tools: Sequence[ToolSpec]) -> tuple[Call, ...]:
    """The calls in a reply, one a line. Other lines are prose, and so is all reasoning."""
    starts = ((_STARTS_A_CALL.match(line), line) for line in without_reasoning(text).split("\n"))
    return tuple(_parse_line(start[1], line.strip(), tools) for start, line in starts if start)


def prose_of(text: str) -> tuple[str, str]:
    """A reply's prose and its calls, apart. What stands in a block of code is prose."""
    prose, calls, is_code = list[str](), list[str](), False
    for line in text.split("\n"):
        is_code ^= line.lstrip().startswith("```")
        (calls if _STARTS_A_CALL.match(line) and not is_code else prose).append(line)
    return "\n".join(prose), "\n".join(calls)


def parse_leniently(text: str, tools: Sequence[ToolSpec]) -> tuple[Call, ...]:
    """Each whole call to a known tool, wherever it stands and over any lines. Nothing is added to one."""
    rest, calls = without_reasoning(text), []
    opening = re.compile(rf"(?<![\w.])({'|'.join(re.escape(tool.label) for tool in tools)})\(")
    while start := opening.search(rest):
        whole = _WHOLE_CALL.match(rest, start.end())
        end = whole.end() if whole else len(rest)
        calls.append(_parse_line(start[1], rest[start.start() : end], tools))
        rest = rest[end:]
    return tuple(calls) or parse(text, tools)


def _parse_line(name: str, line: str, tools: Sequence[ToolSpec]) -> Call:
    malformed = Call(name, error="write one whole call on a line, with quoted strings as its arguments")
    try:
        with warnings.catch_warnings(action="ignore"):
            node = ast.parse(line, mode="eval").body
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
            return malformed
        values = [ast.literal_eval(argument) for argument in node.args]
        named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in node.keywords}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return malformed
    tool = next((tool for tool in tools if tool.label == name), None)
    if tool is None:
        return _unknown(Call(name), tools)
    name = tool.name
    positional = {p.name: value for p, value in zip(tool.parameters, values, strict=False)}
    if len(positional) < len(values) or positional.keys() & named.keys():
        return Call(name, error=f"too many arguments; use {signature(tool)}")
    return checked(Call(name, positional | named), tools)


def checked(call: Call, tools: Sequence[ToolSpec]) -> Call:
    """The call, marked as malformed unless it fits one of the tools. It is never repaired."""
    if call.error:
        return call
    tool = next((tool for tool in tools if tool.name == call.name), None)
    if tool is None:
        return _unknown(call, tools)
    given = call.arguments.keys()
    if not {p.name for p in tool.parameters if p.required} <= given <= {p.name for p in tool.parameters}:
        return replace(call, error=f"wrong arguments; use {signature(tool)}")
    typed = {p.name for p in tool.parameters if p.schema}
    if not all(_is_plain(v) and (name in typed or isinstance(v, str)) for name, v in call.arguments.items()):
        rule = "JSON's kinds of value" if typed else "a string of text"
        return Call(call.name, error=f"every argument is {rule}", id=call.id)
    return call


def _unknown(call: Call, tools: Sequence[ToolSpec]) -> Call:
    return replace(call, error=f"no tool {call.name!r}; use {', '.join(tool.label for tool in tools)}")


def _is_plain(value: object, depth: int = 16) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) for key in value) and _is_plain([*value, *value.values()], depth)
    if isinstance(value, list):
        return depth > 0 and all(_is_plain(item, depth - 1) for item in value)
    if isinstance(value, str):
        return not re.search("[\0\ud800-\udfff]", value)
    return value is None or (isinstance(value, int | float) and abs(value) < 1e308)
