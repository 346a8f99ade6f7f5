"""The grammar of a turn in the compact syntax. It is built from an `Offer` and from nothing else."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import product
from pathlib import PurePosixPath

from huerto.chat.calls import escape, literal, value_text
from huerto.types import Call, Offer, ToolSpec

MAX_CALLS = 4

_STRING = r"""STRING: /"([^"\\\x00-\x1F\x7F]|\\["'\\nrt])*"/ | /'([^'\\\x00-\x1F\x7F]|\\["'\\nrt])*'/"""
_VALUE = r"""value: STRING | NUMBER | BOOLEAN | "None" | list | dict
list: "[" (value (", " value)*)? "]"
dict: "{" (pair (", " pair)*)? "}"
pair: STRING ": " value
BOOLEAN: "True" | "False"
INTEGER: /-?(0|[1-9][0-9]{0,17})/
NUMBER: INTEGER /(\.[0-9]{1,17})?/"""
_RULES = {"string": "STRING", "integer": "INTEGER", "number": "NUMBER", "boolean": "BOOLEAN"}


@lru_cache(maxsize=256)
def turn_grammar(offer: Offer) -> str:
    """One call a line, to an open tool. `undo` changes what can be edited, so it is a turn of its own."""
    tools = {tool.name: tool for tool in offer.tools if tool.name not in offer.closed}
    undo = tools.pop("undo", None)
    turns = [f"turn_{1 if offer.is_one_call else MAX_CALLS}"] * bool(tools)
    start = "start: " + " | ".join([*turns, *([f'"{undo.label}(" ")"'] if undo else [])])
    is_typed = any(parameter.schema for tool in offer.tools for parameter in tool.parameters)
    return "\n".join([start, _STRING, *[_VALUE] * is_typed, *_calls(tools, offer)])


def calls_grammar(tools: Iterable[ToolSpec], most: int) -> str:
    """Up to `most` calls to any of these tools, about which nothing but their parameters is assumed."""
    calls = " | ".join(f"({_call(tool, 'STRING')})" for tool in tools)
    return "\n".join(["start: call" + ' ("\\n" call)?' * (most - 1), f"call: {calls}", _STRING, _VALUE])


def prefix_grammar(ids: Iterable[int]) -> str:
    """These tokens, and then any."""
    return f"start: {' '.join(f'<[{token}]>' for token in ids)} <[*]>*"


def _turns(calls: Mapping[str, str]) -> Iterator[str]:
    """Nothing follows `finish`. No edit follows `test`, which has a result to wait for."""
    numbers = {name: number for number, name in enumerate(calls)}
    yield from (f"call_{numbers[name]}: {rule}" for name, rule in calls.items())
    for left, kind in product(range(1, MAX_CALLS + 1), ("turn", "tested")):
        choices = []
        for name in (name for name in calls if (kind, name) != ("tested", "edit")):
            rest = f' ("\\n" {"tested" if name == "test" else kind}_{left - 1})?'
            choices.append(f"call_{numbers[name]}" + rest * (left > 1 and name != "finish"))
        if choices:
            yield f"{kind}_{left}: {' | '.join(choices)}"


def _calls(tools: dict[str, ToolSpec], offer: Offer) -> Iterator[str]:
    """The rules for calls. An edit's old text is whole lines that were shown, or empty for a new file."""
    chosen = {
        name: " | ".join(f"({_call(tool, 'STRING', option)})" for option in options)
        for name, tool in tools.items()
        if (options := [option for option in offer.options if option.name == name])
    }
    edit, files = tools.pop("edit", None), dict.fromkeys(excerpt.path for excerpt in offer.shown)
    if offer.paths == ():
        tools.pop("read", None)
    path_rules = {}
    if offer.paths is not None:
        path_rules = {"read": "FILE", "grep": "PLACE", "search": "PLACE", "lint": "PLACE"}
        folders = {".", *(str(folder) for path in offer.paths for folder in PurePosixPath(path).parents)}
        yield f"PLACE: {_any_of(sorted(folders))}" + " | FILE" * bool(offer.paths)
        yield from [f"FILE: {_any_of(sorted(offer.paths))}"] * bool(offer.paths)
    calls = {name: _call(tool, path_rules.get(name, "STRING")) for name, tool in tools.items()}
    if edit:
        yield "NEW_FILE: STRING" + f" & ~({_any_of(files)})" * bool(files)
        targets = [f"NEW_FILE {_text(', ' + literal(''))}"]
        for number, path in enumerate(files):
            yield f"OLD_{number}: " + " | ".join(_quoted_runs(e.text) for e in offer.shown if e.path == path)
            targets.append(f"{_text(literal(path) + ', ')} OLD_{number}")
        calls["edit"] = f'"{edit.label}(" ({" | ".join(targets)}) ", " STRING ")"'
    yield from _turns(calls | {name: f"({rule})" for name, rule in chosen.items()})


def _any_of(texts: Iterable[str]) -> str:
    return " | ".join(_text(literal(text)) for text in texts)


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _call(tool: ToolSpec, path_rule: str, option: Call | None = None) -> str:
    """With an `option`, the arguments that it gives are fixed."""
    arguments, fixed, is_needed = "", option.arguments if option else {}, False
    for index, parameter in reversed(list(enumerate(tool.parameters))):
        rule = _RULES.get(str(parameter.about.get("type")), "value")
        rule = path_rule if parameter.name == "path" and not parameter.schema else rule
        if parameter.name in fixed:
            rule, is_needed = _text(value_text(fixed[parameter.name])), True
        arguments = '", " ' * bool(index) + f"{rule} {arguments}"
        if not (parameter.required or is_needed):
            arguments = f"({arguments})?"
    return f'"{tool.label}(" {arguments} ")"'


def _quoted_runs(text: str) -> str:
    """A literal for any run of the lines of `text`, from its first line's first visible character."""
    chunks = []
    for line in text.split("\n"):
        code = line.lstrip()
        chunks += ["\n" + line[: len(line) - len(code)], code]
    forms = []
    for quote in "\"'" if '"' in text else '"':
        runs = json.dumps({"substring_chunks": [escape(chunk, quote) for chunk in chunks[1:] if chunk]})
        forms.append(rf"{_text(quote)} (%regex {runs} & /([^\\]|\\[^n])(?s:.*)/) {_text(quote)}")
    return " | ".join(forms)
