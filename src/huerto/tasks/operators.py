"""The small changes that one expression admits.

Each rule tests only what its change leaves alone, or tests both sides of the change, so that the
inverse of an edit is an edit too.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

KINDS = ("arithmetic", "comparison", "logic", "negation", "constant", "name", "call", "order")
MAX_SWAPPED_BYTES = 30
NEAR_NAMES = 2  # a name is mistaken for those bound just before or after it


class Edit(NamedTuple):
    """New text for a part of a line. Columns count UTF-8 bytes, as `ast` does."""

    kind: str
    line: int
    start: int
    stop: int
    text: str


def _both_ways(pairs: str) -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for pair in pairs.split(","):
        one, other = pair.strip().split(":")
        table.setdefault(one, []).append(other)
        table.setdefault(other, []).append(one)
    return table


_ARITHMETIC = _both_ways("+:-, +:*, *:/, *://, /://, //:%, &:|, <<:>>")
_COMPARISON = _both_ways("<:<=, >:>=, <:>, <=:>=, ==:!=, in:not in, is:is not")
_LOGIC = _both_ways("and:or")
_FUNCTIONS = _both_ways(
    "min:max, any:all, sorted:reversed, sum:len, int:round, floor:ceil, list:set, map:filter,"
    "filter:filterfalse, takewhile:dropwhile, combinations:permutations, bisect_left:bisect_right"
)
_METHODS = _both_ways(
    "upper:lower, title:capitalize, startswith:endswith, keys:values, lstrip:rstrip, strip:lstrip,"
    "strip:rstrip, find:rfind, index:count, split:rsplit, partition:rpartition, ljust:rjust,"
    "removeprefix:removesuffix, isupper:islower, isdigit:isalpha, append:extend, append:appendleft,"
    "pop:popleft, union:intersection, issubset:issuperset, floor:ceil, match:search, min:max"
)
_PREDICATE = re.compile(r"_*(is|has).*|any|all|bool|callable|startswith|endswith")
_OPERATOR = re.compile(rb"[^\s()\\](?:[^()\\]*[^\s()\\])?")
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript)
_DISPLAYS = (ast.JoinedStr, ast.List, ast.Tuple, ast.ListComp)


def arithmetic(node: ast.BinOp | ast.AugAssign, lines: Sequence[bytes]) -> Iterator[Edit]:
    left, right = (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)
    if _is_sequence(left) or _is_sequence(right):
        return
    suffix = "=" if isinstance(node, ast.AugAssign) else ""
    for found in _between(left, right, lines):
        old = found.text.removesuffix(suffix)
        for new in _ARITHMETIC.get(old, ()):
            if all(_is_natural(symbol, integer(right)) for symbol in (old, new)):
                yield found._replace(kind="arithmetic", text=new + suffix)


def comparison(node: ast.Compare, lines: Sequence[bytes]) -> Iterator[Edit]:
    for left, right in pairwise([node.left, *node.comparators]):
        for found in _between(left, right, lines):
            for new in _COMPARISON.get(found.text, ()):
                yield found._replace(kind="comparison", text=new)


def logic(node: ast.BoolOp, lines: Sequence[bytes]) -> Iterator[Edit]:
    for left, right in pairwise(node.values):
        for found in _between(left, right, lines):
            for new in _LOGIC.get(found.text, ()):
                yield found._replace(kind="logic", text=new)


def negation(condition: ast.expr, lines: Sequence[bytes]) -> Iterator[Edit]:
    """Add or drop `not`, on plain operands only: nobody writes `not a == b`."""
    line, start = condition.lineno, condition.col_offset
    if isinstance(condition, ast.BoolOp):
        for value in condition.values:
            yield from negation(value, lines)
    elif isinstance(condition, ast.UnaryOp) and isinstance(condition.operand, _ATOMS):
        operand = condition.operand
        if operand.lineno == line and lines[line - 1][start : operand.col_offset] == b"not ":
            yield Edit("negation", line, start, operand.col_offset, "")
    elif isinstance(condition, _ATOMS):
        yield Edit("negation", line, start, start, "not ")


def is_predicate(node: ast.expr) -> bool:
    """Whether a call, negated or not, reads as a yes or a no."""
    node = node.operand if isinstance(node, ast.UnaryOp) else node
    return isinstance(node, ast.Call) and bool(_PREDICATE.fullmatch(_callee(node)))


def constant(node: ast.expr, parent: ast.AST, lines: Sequence[bytes]) -> Iterator[Edit]:
    value = integer(node)
    if value is None:
        if isinstance(node, ast.Constant) and isinstance(node.value, bool):
            yield _whole("logic", node, str(not node.value))
        return
    if _text(node, lines) != str(value).encode():
        return
    for new in (value - 1, value + 1):
        if isinstance(parent, ast.BinOp | ast.AugAssign):
            scales = not isinstance(parent.op, ast.Add | ast.Sub)
            if min(value, new) < (2 if scales else 1):  # `n + 0` and `n * 1` would give the bug away
                continue
        yield _whole("constant", node, str(new))


def name(node: ast.Name, bound: Sequence[str]) -> Iterator[Edit]:
    if node.id in bound:
        at = bound.index(node.id)
        for other in bound[max(0, at - NEAR_NAMES) : at + NEAR_NAMES + 1]:
            if other != node.id:
                yield _whole("name", node, other)


def call(node: ast.Call) -> Iterator[Edit]:
    old, callee = _callee(node), node.func
    table = _FUNCTIONS if isinstance(callee, ast.Name) else _METHODS
    for new in table.get(old, ()):
        if not node.keywords or {old, new} == {"min", "max"}:
            stop = callee.end_col_offset or 0
            yield Edit("call", callee.end_lineno or 0, stop - len(old), stop, new)


def order(node: ast.expr, lines: Sequence[bytes]) -> Iterator[Edit]:
    for left, right in _swappable(node):
        one, other = _text(left, lines), _text(right, lines)
        if left.lineno != right.lineno or not one or not other or one == other:
            continue
        gap = lines[left.lineno - 1][left.end_col_offset : right.col_offset]
        encloses = not isinstance(node, ast.IfExp) and (b"(" in gap or b")" in gap)
        if not encloses and max(len(one), len(other)) <= MAX_SWAPPED_BYTES:
            text = (other + gap + one).decode()
            yield Edit("order", left.lineno, left.col_offset, right.end_col_offset or 0, text)


def integer(node: ast.AST) -> int | None:
    """The value of an integer literal, with its sign."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        value = integer(node.operand)
        return None if value is None else -value
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def _swappable(node: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    kinds: tuple[type[ast.expr], ...] = (*_ATOMS, ast.Constant)
    match node:
        case ast.BinOp(op=ast.Sub() | ast.Div() | ast.FloorDiv() | ast.Pow()):
            items = [node.left, node.right]
        case ast.BinOp(op=ast.Add() | ast.Mod()):
            items, kinds = [node.left, node.right], _ATOMS
        case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() | ast.In() | ast.NotIn()]):
            items, kinds = [node.left, *node.comparators], _ATOMS
        case ast.IfExp():
            items = [node.body, node.orelse]
        case ast.Call() if _callee(node) not in {"isinstance", "getattr", "hasattr", "setattr", "min", "max"}:
            items, kinds = node.args, (*kinds, ast.BinOp)
        case ast.Tuple(ctx=ast.Load()):
            items = node.elts
        case _:
            items = []
    return [pair for pair in pairwise(items) if all(isinstance(item, kinds) for item in pair)]


def _between(left: ast.expr, right: ast.expr, lines: Sequence[bytes]) -> Iterator[Edit]:
    """The operator between two operands, where only brackets, spaces and comments can lie beside it."""
    for line in range(left.end_lineno or 0, right.lineno + 1):
        start = (left.end_col_offset or 0) if line == left.end_lineno else 0
        stop = right.col_offset if line == right.lineno else None
        if found := _OPERATOR.search(lines[line - 1][start:stop].partition(b"#")[0]):
            yield Edit("", line, start + found.start(), start + found.end(), found.group().decode())
            return


def _is_natural(symbol: str, right: int | None) -> bool:
    return right != 1 or symbol not in {"*", "/", "//", "%"}


def _is_sequence(node: ast.expr) -> bool:
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return is_text or isinstance(node, _DISPLAYS)


def _callee(node: ast.Call) -> str:
    return getattr(node.func, "id", "") or getattr(node.func, "attr", "")


def _text(node: ast.expr, lines: Sequence[bytes]) -> bytes:
    """A node's source, or nothing if it spans lines."""
    on_one_line = node.lineno == node.end_lineno
    return lines[node.lineno - 1][node.col_offset : node.end_col_offset] if on_one_line else b""


def _whole(kind: str, node: ast.expr, text: str) -> Edit:
    return Edit(kind, node.lineno, node.col_offset, node.end_col_offset or 0, text)
