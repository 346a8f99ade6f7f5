"""How alike programs are, in their logic and in the words that a player sees."""

from __future__ import annotations

import ast
import math
import re
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby

import numpy as np

_WORD = re.compile(r"\w+|[^\w\s]")
_RUN = 3  # marks in a row that make one feature of the logic
_SHORT = 150  # features. In a program this short, one operator is the whole idea
_FEW = 20  # words. Of so few, two from another document are a new subject
_SLACK = 0.1  # the share of its features that a copy may change
_RECALL = 4  # a variable is known by how lately it was used, so that a new one disturbs only its neighbours
_LITERAL = "literal"
_UNSEEN = frozenset({"annotation", "returns", "ctx"})
_BUILT_IN = frozenset(name for kind in (str, list, dict, set) for name in dir(kind))
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Shape:
    """What is left of a program without its comments, docstrings, layout and names."""

    logic: frozenset[Hashable]
    words: frozenset[Hashable]  # with the numbers

    @classmethod
    def of(cls, program: str) -> Shape:
        """A text that is not Python has no logic but the order of its words."""
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(program)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            words = _WORD.findall(program)
            return cls(_runs(words), frozenset(words))
        nodes = list(_nodes(tree))
        constants = (node.value for node, _ in nodes if isinstance(node, ast.Constant))
        return cls(_runs(_marks(nodes)), frozenset(word for value in constants for word in _words(value)))


def likeness(a: Shape, b: Shape) -> float:
    """From 0 to 1. A mean of cosines is a kernel, which the Vendi score needs."""
    return (_cosine(a.logic, b.logic) + _cosine(a.words, b.words)) / 2


def is_near(a: Shape, b: Shape) -> bool:
    """Whether one is a copy of the other. Either new logic or new words make a new program."""
    words, logic = min(len(a.words), len(b.words)), min(len(a.logic), len(b.logic))
    return _changes(a.words, b.words) <= max(1, _SLACK * (words - _FEW)) and (
        _changes(a.logic, b.logic) <= max(0, _SLACK * (logic - _SHORT))
    )


def diversity(programs: Sequence[str]) -> float:
    """The Vendi score over the count: 1 if they share nothing, 1/n if they are all one, and 0 for none."""
    if not programs:
        return 0.0
    shapes, kernel = [*map(Shape.of, programs)], np.eye(len(programs))
    for i, j in combinations(range(len(shapes)), 2):
        kernel[i, j] = kernel[j, i] = likeness(shapes[i], shapes[j])
    shares = np.linalg.eigvalsh(kernel / len(shapes))
    shares = shares[shares > 0]
    return min(1.0, math.exp(-float(shares @ np.log(shares))) / len(shapes))


def _cosine(a: frozenset[Hashable], b: frozenset[Hashable]) -> float:
    return len(a & b) / math.sqrt(len(a) * len(b)) if a and b else float(a == b)


def _changes(a: frozenset[Hashable], b: frozenset[Hashable]) -> int:
    return max(len(a), len(b)) - len(a & b)


def _runs(marks: Iterable[str]) -> frozenset[Hashable]:
    """The length of a list of words is not logic. A run that comes twice counts twice."""
    kept = [mark for key, same in groupby(marks) for mark in ([key] if key == _LITERAL else same)]
    counts = Counter(" ".join(kept[start : start + _RUN]) for start in range(len(kept)))
    return frozenset(f"{n} {run}" for run, count in counts.items() for n in range(count))


def _words(value: object) -> list[Hashable]:
    if isinstance(value, str):
        return [*_WORD.findall(value.casefold())]
    return [] if _is_logic(value) else [value]


def _is_logic(value: object) -> bool:
    return value is None or isinstance(value, bool)


def _nodes(tree: ast.AST) -> Iterator[tuple[ast.AST, ast.AST | None]]:
    """Each node that counts, in order, with its outermost function. A loop, as a tree can be deep."""
    pending: list[tuple[object, ast.AST | None]] = [(tree, None)]
    while pending:
        match pending.pop():
            case (ast.Import() | ast.ImportFrom() | ast.Expr(value=ast.Constant()), _):
                pass
            case (list() as items, scope):
                pending += [(item, scope) for item in reversed(items)]
            case (ast.AST() as node, scope):
                yield node, scope
                scope = scope or (node if isinstance(node, ast.FunctionDef) else None)
                fields = [value for name, value in ast.iter_fields(node) if name not in _UNSEEN]
                pending.append((fields, scope))


def _marks(nodes: Sequence[tuple[ast.AST, ast.AST | None]]) -> Iterator[str]:
    """A name that the program did not make, such as `max` or a base, is logic."""
    made = {key for node, scope in nodes if (key := _made(node, scope))}
    names, recent = {name for name, _ in made}, list[object]()
    for node, scope in nodes:
        match node:
            case ast.Name(id=name) | ast.arg(arg=name) if (name, scope) in made or (name, None) in made:
                key = (name, scope if (name, scope) in made else None)
            case ast.Attribute(attr=name) if (name, None) in made and (
                name not in _BUILT_IN or getattr(node.value, "id", "") == "self"
            ):
                key = (name, None)
            case _:
                yield _mark(node, names)
                continue
        yield f"variable{recent.index(key) if key in recent else ''}"
        recent = [key, *(other for other in recent if other != key)][:_RECALL]


def _mark(node: ast.AST, names: set[str]) -> str:
    match node:
        case ast.Constant(value=value):
            return repr(value) if _is_logic(value) else _LITERAL
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.keyword(arg=str() as name) if name not in names:
            return name
    return "Assign" if isinstance(node, ast.AnnAssign) else type(node).__name__


def _made(node: ast.AST, scope: ast.AST | None) -> tuple[str, ast.AST | None] | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return name, scope
        case ast.Attribute(attr=name, ctx=ast.Store()):
            return name, None
    return (node.name, scope) if isinstance(node, _Definition) else None
