"""The grammar of a turn in the compact syntax. It is built from an `Offer` and from nothing else."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache

from huerto.chat.calls import escape, literal
from huerto.types import Excerpt, Offer, ToolSpec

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
    """One call a line. An edit's old text is whole lines that were shown, or empty to create a file."""
    start = f'call ("\\n" call){{0,{MAX_CALLS - 1}}}'
    if offer.can_undo and any(tool.name == "undo" for tool in offer.tools):
        start += ' | "undo(" ")"'
    is_typed = any(parameter.schema for tool in offer.tools for parameter in tool.parameters)
    return "\n".join([f"start: {start}", _STRING, *[_VALUE] * is_typed, *_calls(offer.tools, offer.shown)])


def _calls(tools: Sequence[ToolSpec], shown: Sequence[Excerpt]) -> Iterator[str]:
    """Rules for any one call. `undo` changes what can be edited, so it is a turn of its own."""
    calls = [_call(tool) for tool in tools if tool.name not in ("edit", "undo")]
    if any(tool.name == "edit" for tool in tools):
        targets = [f"STRING {_text(', ' + literal(''))}"]
        for number, path in enumerate(dict.fromkeys(excerpt.path for excerpt in shown)):
            old = f"OLD_{number}"
            yield f"{old}: " + " | ".join(_quoted_runs(e.text) for e in shown if e.path == path)
            targets.append(f"{_text(literal(path) + ', ')} {old}")
        calls.append(f'"edit(" ({" | ".join(targets)}) ", " STRING ")"')
    yield "call: " + " | ".join(calls)


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _call(tool: ToolSpec) -> str:
    arguments = ""
    for index, parameter in reversed(list(enumerate(tool.parameters))):
        arguments = (
            '", " ' if index else ""
        ) + f"{_RULES.get(str(parameter.about.get('type')), 'value')} {arguments}"
        if not parameter.required:
            arguments = f"({arguments})?"
    return f'"{tool.name}(" {arguments} ")"'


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
