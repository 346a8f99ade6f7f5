"""The shape of a Python file: its top-level statements, and the functions in them."""

from __future__ import annotations

import ast
import io
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import decode_source
from threading import Lock

Definition = ast.FunctionDef | ast.AsyncFunctionDef
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)

# Warning filters are global.
_compiling = Lock()


@dataclass(frozen=True)
class Function:
    """A function or method that is not inside another function."""

    name: str
    owner: str  # its class, if any
    first: int  # the line of its first decorator, or of `def`
    body: int  # the line of its first statement after the docstring
    last: int


@dataclass(frozen=True)
class Block:
    """A top-level statement, with the blank lines and comments that follow it."""

    line: int
    text: str


@dataclass(frozen=True)
class Outline:
    blocks: tuple[Block, ...]
    functions: tuple[Function, ...]


def parse(text: str, line: int = 1, *, compiles: bool = False) -> ast.Module:
    """Parse text that starts on `line`. With `compiles`, also raise what only the compiler finds."""
    source = "\n" * (line - 1) + text
    with _compiling, warnings.catch_warnings(action="ignore"):
        if compiles:
            compile(source, "<source>", "exec", dont_inherit=True)
        return ast.parse(source)


def split_lines(text: str) -> list[str]:
    """As Python counts them: `str.splitlines` also splits at form feeds."""
    return io.StringIO(text).readlines()


@lru_cache(maxsize=256)
def outline(data: bytes) -> Outline | None:
    """None if this interpreter cannot parse the file."""
    try:
        text = decode_source(data)
        tree = parse(text)
    except UNPARSABLE:
        return None
    lines = split_lines(text)
    starts = sorted({1, *(_first_line(node) for node in tree.body if node.col_offset == 0)})
    ends = [*starts[1:], len(lines) + 1]
    blocks = (Block(a, "".join(lines[a - 1 : b - 1])) for a, b in zip(starts, ends, strict=True))
    return Outline(tuple(blocks), functions_in(tree))


def functions_in(tree: ast.AST) -> tuple[Function, ...]:
    found = []
    for node, owner in _definitions(tree):
        body = node.body[len(_docstring(node)) :] or node.body
        found.append(Function(node.name, owner, _first_line(node), body[0].lineno, node.end_lineno or 0))
    return tuple(found)


def skeleton(tree: ast.Module) -> str:
    """All that an import evaluates. This empties the tree's functions."""
    for node, _ in _definitions(tree):
        node.body = _docstring(node)
    return ast.dump(tree)


def index_at(functions: Sequence[Function], line: int) -> int | None:
    """Which of a file's functions holds this line."""
    index = bisect_right(functions, line, key=lambda function: function.first) - 1
    return index if index >= 0 and line <= functions[index].last else None


def _definitions(tree: ast.AST, owner: str = "") -> Iterator[tuple[Definition, str]]:
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, Definition):
            yield node, owner
        elif not isinstance(node, ast.expr):
            yield from _definitions(node, node.name if isinstance(node, ast.ClassDef) else owner)


def _docstring(node: Definition) -> list[ast.stmt]:
    return node.body[:1] if ast.get_docstring(node, clean=False) is not None else []


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
