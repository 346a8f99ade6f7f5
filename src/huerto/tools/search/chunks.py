"""Cuts a file along its syntax, and a text into the words that are searched for."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from huerto import syntax
from huerto.sandbox.entry import LINK, Entry
from huerto.tools.symbols import symbols

MAX_LINES = 80
_LEAST_LINES = 4  # of a piece that is not a Python function; shorter ones are joined to the next
MAX_FILE_BYTES, _MAX_MEAN_LINE = 512 << 10, 200  # beyond these it is data, or minified
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\dA-Za-z_]+")
_ENDING = re.compile(r"(?<=\w{3})(ing|ed|es|e|s)$")


@dataclass(frozen=True, slots=True)
class Chunk:
    path: str
    lines: range
    name: str
    text: str

    @property
    def terms(self) -> Counter[str]:
        return Counter(terms(f"{self.path} {self.name} {self.text}"))

    @property
    def gist(self) -> str:
        """What is embedded. The model knows words better than it knows identifiers."""
        return " ".join(_WORD.findall(self.name or self.path)) + "\n" + " ".join(self.text.split())


def terms(text: str) -> list[str]:
    """The parts of each identifier, without their endings."""
    return [_stem(word) for word in _WORD.findall(text)]


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    return _ENDING.sub("", word.lower())


def chunks(path: str, entry: Entry) -> list[Chunk]:
    data = entry.data
    is_prose = (
        len(data) <= min(MAX_FILE_BYTES, _MAX_MEAN_LINE * (data.count(b"\n") + 5)) and b"\0" not in data
    )
    try:
        text = data.decode().replace("\r\n", "\n") if is_prose and entry.mode != LINK else ""
    except UnicodeDecodeError:
        return []
    lines, found = text.split("\n"), []
    for name, span in _spans(path, text, len(lines)):
        if filled := [index for index in span if lines[index].strip()]:
            span = range(filled[0], filled[-1] + 1)
            parts = (span[at : at + MAX_LINES] for at in range(0, len(span), MAX_LINES))
            found += [Chunk(path, part, name, "\n".join(lines[part.start : part.stop])) for part in parts]
    return found


def _spans(path: str, text: str, count: int) -> Iterator[tuple[str, range]]:
    start = 0
    if path.endswith(".py") and (found := symbols(text)):
        name = ""
        for symbol in found:  # a class keeps what stands before its first method
            yield name, range(start, min(symbol.lines.start, count))
            start, name = (symbol.lines.stop, "") if symbol.is_function else (symbol.lines.start, symbol.name)
            yield symbol.name, range(symbol.lines.start, min(start, count))
        yield name, range(start, count)
        return
    for block in syntax.blocks(path, text, MAX_LINES):
        if block.stop - start >= _LEAST_LINES or block.stop == count:
            yield "", range(start, block.stop)
            start = block.stop
