"""Finds the functions and classes of a Python file."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache


@dataclass(frozen=True)
class Symbol:
    """Lines are counted from 0."""

    name: str
    lines: range  # with its decorators
    header: int  # the line of `def` or `class`
    docstring: range
    summary: str  # the docstring's first paragraph
    is_function: bool


@lru_cache(maxsize=64)
def symbols(source: str) -> tuple[Symbol, ...]:
    """Classes, their methods and outermost functions. None, if the source does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return tuple(_walk(ast.parse(source.removeprefix("\ufeff")), ""))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ()


def function_at(source: str, line: int) -> Symbol | None:
    """Parses only the top-level statement around the line, where that can be told by its indentation."""
    lines = source.split("\n")
    starts = [i for i, text in enumerate(lines) if text.startswith(("def ", "class ", "async def ", "@"))]
    start = max((i for i in starts if i <= line), default=0)
    stop = min((i for i in starts if i > line), default=len(lines))
    found = symbols("\n" * start + "\n".join(lines[start:stop])) or symbols(source)
    return next((symbol for symbol in found if symbol.is_function and line in symbol.lines), None)


def _walk(parent: ast.AST, prefix: str) -> Iterator[Symbol]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            first, text = node.body[0], ast.get_docstring(node)
            yield Symbol(
                prefix + node.name,
                range(min(n.lineno for n in (node, *node.decorator_list)) - 1, node.end_lineno or 0),
                node.lineno - 1,
                range(first.lineno - 1, first.end_lineno or 0) if text else range(0),
                " ".join((text or "").split("\n\n")[0].split()),
                not isinstance(node, ast.ClassDef),
            )
            if isinstance(node, ast.ClassDef):
                yield from _walk(node, f"{prefix}{node.name}.")
        elif not isinstance(node, ast.expr):
            yield from _walk(node, prefix)
