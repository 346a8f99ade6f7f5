"""The mark of a folder of programs that a model wrote, and the rules that can be read off their text."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from pathlib import Path

from huerto.worlds.about import WorldFault
from huerto.worlds.inside.guard import MODULES, WITHHELD

MAX_CHARS = 64_000
_MARK, _MARK_TEXT = (
    "DESIGNED",
    "A model wrote these programs. While this file is here, stricter rules hold.\n",
)
_IMPORTABLE = {*MODULES, "bases"}
_CLOCKS = {"now", "utcnow", "today"}
_INNARDS = {
    *("__builtins__", "__import__", "__globals__", "__subclasses__", "__code__", "__closure__", "__loader__"),
    *("__spec__", "__traceback__", "tb_frame", "gi_frame", "cr_frame", "f_back", "f_globals", "f_locals"),
}


def mark_designed(folder: Path) -> None:
    """The mark is on disk, so that it holds in every later run too."""
    if not is_designed(folder):
        (folder / _MARK).write_text(_MARK_TEXT)


def is_designed(folder: Path) -> bool:
    return (folder / _MARK).is_file()


def vetted(text: str) -> ast.Module:
    """Raises WorldFault at the first rule that it breaks. Nothing is run."""
    if len(text) > MAX_CHARS:
        raise WorldFault("load", f"The program has {len(text):,} characters. Write at most {MAX_CHARS:,}.")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except SyntaxError as error:
        raise WorldFault("load", f"SyntaxError at line {error.lineno or 1}: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError):
        raise WorldFault("load", "The program cannot be parsed. Write plainer Python.") from None
    if breaches := sorted(_breaches(list(ast.walk(tree)))):
        raise WorldFault("forbidden", "Line {} {}".format(*breaches[0]))
    return tree


def literals(text: str) -> list[str]:
    """Its short strings and whole numbers. Those that it compares with come first."""
    tree = vetted(text)
    tests = [node for node in ast.walk(tree) if isinstance(node, ast.Compare | ast.MatchValue)]
    values = (n.value for part in (*tests, tree) for n in ast.walk(part) if isinstance(n, ast.Constant))
    short = (v for v in values if (type(v) is int and v < 10**40) or (type(v) is str and len(v) <= 80))
    return list(dict.fromkeys(str(value).encode(errors="replace").decode() for value in short))


def _breaches(nodes: list[ast.AST]) -> Iterator[tuple[int, str]]:
    aliases = [node for node in nodes if isinstance(node, ast.alias)]
    imported = {(alias.asname or alias.name).partition(".")[0] for alias in aliases}
    own = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    borrowed, withheld = imported - own, {*WITHHELD} - own - imported
    for node in nodes:
        match node:
            case ast.Import() | ast.ImportFrom():
                is_from = isinstance(node, ast.ImportFrom)
                names = [ast.unparse(node).split()[1]] if is_from else [alias.name for alias in node.names]
                for name in {*names} - _IMPORTABLE:
                    yield (
                        node.lineno,
                        f"imports {name}. Import only pure modules, such as random, re and math.",
                    )
            case ast.Name(id=name) if name in withheld:
                yield node.lineno, f"uses {name}(). Use no files, no console and no code made from text."
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(str(name)) if name in _INNARDS:
                yield node.lineno, f"uses {name}. Leave Python's own workings alone."
            case ast.Attribute() if _root(node) in borrowed:
                if not isinstance(node.ctx, ast.Load):
                    yield node.lineno, f"changes {_root(node)}, which is imported. Keep all state in self."
                elif node.attr in _CLOCKS:
                    yield node.lineno, "reads the clock. Draw dates from random.Random(seed)."


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
