"""Finds the program in a model's reply."""

import re
from collections.abc import Iterator
from textwrap import dedent

from huerto.tools.symbols import symbols

_FENCE = re.compile(r"^[ \t]*```[^\n`]*$", re.MULTILINE)
_START = re.compile(r"^(import \w|from [\w.]+ import |class \w|@\w)", re.MULTILINE)
_DEMO = re.compile(r"""^if __name__ == ["']__main__["']:.*(\n([ \t].*)?)*""", re.MULTILINE)
_MAX_FENCES = 12  # the last


def program_in(reply: str) -> str:
    """The last block of code that defines an environment, less its demo, which would never run."""
    blocks = [_DEMO.sub("", dedent(block)).strip() for block in _blocks(reply.replace("\r\n", "\n"))]
    whole = (b for b in blocks if any(s.name.endswith("Env") and not s.is_function for s in symbols(b)))
    return next(whole, None) or next((b for b in blocks if _START.search(b)), blocks[0])


def _blocks(text: str) -> Iterator[str]:
    """The last first. A fence may stand inside a string, so a block may end at any later one."""
    fences = list(_FENCE.finditer(text))[-_MAX_FENCES:]
    for number in reversed(range(len(fences))):
        yield from (text[fences[number].end() : last.start()] for last in fences[number + 1 :])
    start = _START.search(text)
    yield from [text] * bool(symbols(text))
    yield text[start.start() if start else 0 :]
