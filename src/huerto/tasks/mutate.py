"""Every one-line bug that can be put into the functions of a Python file."""

from __future__ import annotations

import ast
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from huerto.errors import InputError
from huerto.tasks import operators
from huerto.tasks.operators import Edit

Function = ast.FunctionDef | ast.AsyncFunctionDef

# Strings and comments are matched only to step over them.
_DEFINITION = re.compile(
    r'''"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""|"[^"\\\n]*(?:\\.[^"\\\n]*)*"'''
    r"""|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''|'[^'\\\n]*(?:\\.[^'\\\n]*)*'"""
    r"|#[^\n]*|\n(?=def |class |async def |@)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Mutation:
    """A change to one line. The lines have their indentation and no line ending."""

    function: str  # the qualified name of the outermost function or method
    kind: str
    line: int  # from 1
    old_line: str
    new_line: str

    def apply(self, source: str) -> str:
        """The source with this line changed, and every other byte as it was."""
        lines = _split(source)
        line = lines[self.line - 1] if self.line <= len(lines) else ""
        if line.removeprefix("\ufeff").rstrip("\r\n") != self.old_line:
            raise InputError(
                f"Line {self.line} is {line!r}, not {self.old_line!r}. "
                "Apply a mutation to the source that it was found in."
            )
        lines[self.line - 1] = line.replace(self.old_line, self.new_line, 1)
        return "".join(lines)


def mutations(source: str, lines: range | None = None) -> list[Mutation]:
    """The mutations of a file, or of some of its lines, in line order. Broken code has none.

    With `lines`, only the top-level definitions that hold them are parsed.
    """
    source = source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if lines is None:
        return list(_mutations(source))
    return [
        replace(mutation, line=mutation.line + above)
        for above, definition in _definitions(source, lines)
        for mutation in _mutations(definition)
        if mutation.line + above in lines
    ]


def functions(source: str) -> list[tuple[str, Function]]:
    """The outermost functions and methods, by qualified name. Broken code has none."""
    try:
        return list(outermost(ast.parse(source.removeprefix("\ufeff"))))
    except (SyntaxError, ValueError, RecursionError):
        return []


def outermost(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from outermost(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from outermost(child, prefix)


def _definitions(source: str, lines: range) -> Iterator[tuple[int, str]]:
    """The top-level pieces that overlap `lines`, each with the number of lines above it."""
    cuts = (found.end() for found in _DEFINITION.finditer(source) if found.group() == "\n")
    start = above = 0
    while lines and above < max(lines[0], lines[-1]) and start < len(source):
        stop = next(cuts, len(source))
        count = source.count("\n", start, stop)
        if above + count + (stop == len(source)) >= min(lines[0], lines[-1]):
            yield above, source[start:stop]
        start, above = stop, above + count


@lru_cache(maxsize=512)
def _mutations(source: str) -> tuple[Mutation, ...]:
    lines = source.encode().split(b"\n")
    found: dict[tuple[int, bytes], Mutation] = {}
    for name, function in functions(source):
        for edit in _Walk(lines).edits(function, function, []):
            old = lines[edit.line - 1]
            new = old[: edit.start] + edit.text.encode() + old[edit.stop :]
            found.setdefault(
                (edit.line, new), Mutation(name, edit.kind, edit.line, old.decode(), new.decode())
            )
    return tuple(sorted(found.values(), key=lambda mutation: mutation.line))


def _split(source: str) -> list[str]:
    """Lines as Python counts them: `str.splitlines` would also break at a form feed."""
    return io.StringIO(source, newline="").readlines()


@dataclass(frozen=True)
class _Walk:
    """Visits code in the order that it runs, so that `bound` holds the names in reach."""

    lines: Sequence[bytes]

    def edits(self, node: ast.AST, parent: ast.AST, bound: list[str]) -> Iterator[Edit]:
        yield from self._own(node, parent, bound)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            _bind(bound, node.id)
        elif isinstance(node, Function | ast.Lambda):
            bound = list(bound)
            for argument in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs):
                _bind(bound, argument.arg)
        elif isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp | ast.ClassDef):
            bound = list(bound)
        for child in _children(node):
            yield from self.edits(child, node, bound)

    def _own(self, node: ast.AST, parent: ast.AST, bound: list[str]) -> Iterator[Edit]:
        lines = self.lines
        match node:
            case ast.BinOp() | ast.AugAssign():
                yield from operators.arithmetic(node, lines)
            case ast.Compare():
                yield from operators.comparison(node, lines)
            case ast.BoolOp():
                yield from operators.logic(node, lines)
            case ast.If() | ast.While() | ast.IfExp():
                yield from operators.negation(node.test, lines)
            case ast.comprehension():
                for condition in node.ifs:
                    yield from operators.negation(condition, lines)
            case ast.Return(value=ast.expr() as value) if operators.is_predicate(value):
                yield from operators.negation(value, lines)
            case ast.Constant() | ast.UnaryOp() if not isinstance(parent, ast.While):
                yield from operators.constant(node, parent, lines)
            case ast.Name(ctx=ast.Load()) if node is not getattr(parent, "func", None):
                yield from operators.name(node, bound)
            case ast.Call():
                yield from operators.call(node)
        if isinstance(node, ast.expr):
            yield from operators.order(node, lines)


def _bind(bound: list[str], name: str) -> None:
    if name not in bound and name not in {"self", "cls", "_"}:
        bound.append(name)


def _children(node: ast.AST) -> Sequence[ast.AST]:
    """What may be mutated below a node: no signature, annotation, message, pattern or f-string."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler():
            return node.body
        case ast.Lambda():
            return [node.body]
        case ast.Raise() | ast.JoinedStr() | ast.TemplateStr() | ast.pattern():
            return []
        case ast.UnaryOp() if operators.integer(node) is not None:
            return []
        case ast.Assert():
            return [node.test]
        case ast.Assign():
            return [node.value, *node.targets]
        case ast.AnnAssign() | ast.NamedExpr():
            return [node.value, node.target] if node.value else []
        case ast.For() | ast.AsyncFor():
            return [node.iter, node.target, *node.body, *node.orelse]
        case ast.comprehension():
            return [node.iter, node.target, *node.ifs]
        case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
            return [*node.generators, node.elt]
        case ast.DictComp():
            return [
                *node.generators,
                node.key,
                *([node.value] if node.value else []),
            ]  # none in {**d for ...}
    return list(ast.iter_child_nodes(node))
