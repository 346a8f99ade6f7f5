"""The grammar of a turn in the compact syntax. It is built from an `Offer` and from nothing else."""

import json
from functools import lru_cache

from huerto.chat.calls import escape, literal
from huerto.types import Offer, ToolSpec

MAX_CALLS = 8

_STRING = r"""STRING: /"([^"\\\x00-\x1F\x7F]|\\["'\\nrt])*"/ | /'([^'\\\x00-\x1F\x7F]|\\["'\\nrt])*'/"""


@lru_cache(maxsize=256)
def turn_grammar(offer: Offer) -> str:
    """One call a line. An edit's old text is whole lines that were shown, or empty to create a file."""
    rules = [f'start: call ("\\n" call){{0,{MAX_CALLS - 1}}}', _STRING]
    calls = [_call(tool) for tool in offer.tools if tool.name != "edit"]
    if any(tool.name == "edit" for tool in offer.tools):
        targets = [f"STRING {_text(', ' + literal(''))}"]
        for number, path in enumerate(dict.fromkeys(excerpt.path for excerpt in offer.shown)):
            texts = [excerpt.text for excerpt in offer.shown if excerpt.path == path]
            rules.append(f"OLD_{number}: " + " | ".join(_quoted_runs(text) for text in texts))
            targets.append(f"{_text(literal(path) + ', ')} OLD_{number}")
        calls.append(f'"edit(" ({" | ".join(targets)}) ", " STRING ")"')
    return "\n".join([*rules, "call: " + " | ".join(calls)])


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _call(tool: ToolSpec) -> str:
    arguments = ""
    for index, parameter in reversed(list(enumerate(tool.parameters))):
        arguments = ('", " ' if index else "") + f"STRING {arguments}"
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
