"""The tokens and blocks of source code in any language that Pygments reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import PurePosixPath

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound


@dataclass(frozen=True)
class Token:
    line: int  # from 0
    column: int
    kind: str  # such as Token.Literal.Number.Integer
    text: str

    @property
    def is_code(self) -> bool:
        return not self.kind.startswith(("Token.Comment", "Token.Literal.String"))


def tokens(path: str, text: str) -> Iterator[Token]:
    name, line, start = PurePosixPath(path), 0, 0
    for offset, kind, value in _lexer(f"a{name.suffix}" if name.suffix else "a.txt").get_tokens_unprocessed(
        text
    ):
        yield Token(line, offset - start, str(kind), value)
        if "\n" in value:
            line, start = line + value.count("\n"), offset + value.rindex("\n") + 1


def blocks(path: str, text: str, max_lines: int) -> list[range]:
    """The outermost statements or paragraphs, with their comments. A long one is cut into those inside it."""
    lines = text.split("\n")
    depths, depth = {}, 0  # in brackets, for each line that begins outside a string or comment
    for token in tokens(path, text):
        if token.text.strip() and not lines[token.line][: token.column].strip():
            depths[token.line] = depth
        if token.is_code:
            depth = max(depth + sum(map(token.text.count, "([{")) - sum(map(token.text.count, ")]}")), 0)
    starts = {
        line: (depth, len(lines[line]) - len(lines[line].lstrip()))
        for line, depth in depths.items()
        if line
        and lines[line - 1].strip().rstrip(";,)") in ("", "}", "end")
        and lines[line].strip()[0] not in ")]}"
    }
    return list(_cut(range(len(lines)), sorted(starts.items()), max_lines, whole=True))


def _cut(
    span: range, starts: Sequence[tuple[int, tuple[int, int]]], max_lines: int, whole: bool = False
) -> Iterator[range]:
    if not starts or (len(span) <= max_lines and not whole):
        yield from (span[at : at + max_lines] for at in range(0, len(span), max_lines))
        return
    outermost = (0, 0) if whole else min(level for _, level in starts)
    cuts = [-1, *(at for at, (_, level) in enumerate(starts) if level == outermost), len(starts)]
    for a, b in pairwise(cuts):
        part = range(starts[a][0] if a >= 0 else span.start, starts[b][0] if b < len(starts) else span.stop)
        yield from _cut(part, starts[a + 1 : b], max_lines)


@cache
def _lexer(name: str) -> Lexer:
    try:
        return get_lexer_for_filename(name)
    except ClassNotFound:
        return get_lexer_for_filename("a.txt")
