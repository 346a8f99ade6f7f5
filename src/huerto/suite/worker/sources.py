"""Imports the repository from its source text, never from bytecode on disk."""

from __future__ import annotations

import ast
import contextlib
import sys
import warnings
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from _pytest.assertion import rewrite

from .paths import ROOT, relative


def imported_files() -> set[str]:
    """The repository's. At the start there are some only if pytest runs on its code, as on `pluggy`."""
    files = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
    return {path for file in files if isinstance(file, str) and (path := relative(file))}


class Compiler:
    """Compiles for the import system and for pytest, and reuses code only for identical text."""

    def __init__(self) -> None:
        self._compiled: dict[tuple[str, bool], tuple[bytes, CodeType]] = {}
        get_code, rewrite_test = SourceFileLoader.get_code, rewrite._rewrite_test
        read_pyc = rewrite._read_pyc

        def load_module(loader: SourceFileLoader, name: str) -> CodeType | None:
            if relative(loader.path) and type(loader) is SourceFileLoader:
                return self._lookup(loader.path, False) or _compile(loader.path, False)[1]
            return get_code(loader, name)

        def load_test(path: Path, config: Any) -> tuple[Any, CodeType]:
            code = self._lookup(str(path), True)
            return (path.stat(), code) if code else rewrite_test(path, config)

        def load_bytecode(path: Path, *rest: Any) -> CodeType | None:
            return None if relative(str(path)) else read_pyc(path, *rest)

        SourceFileLoader.get_code = load_module  # type: ignore[assignment,method-assign]
        rewrite._rewrite_test = load_test  # type: ignore[assignment]
        rewrite._read_pyc = load_bytecode  # type: ignore[assignment]

    def remember(self, path: str, is_test: bool) -> None:
        """Compile ahead of a fork. Nothing is executed, and any error is left for the child to meet."""
        key = (ROOT + path, is_test)
        if key not in self._compiled:
            with contextlib.suppress(SyntaxError, OSError, ValueError), warnings.catch_warnings():
                warnings.simplefilter("error", SyntaxWarning)
                self._compiled[key] = _compile(*key)

    def forget(self, path: str) -> None:
        """The original of a changed file can be the answer to a task."""
        for is_test in (False, True):
            self._compiled.pop((ROOT + path, is_test), None)

    def _lookup(self, filename: str, is_test: bool) -> CodeType | None:
        source, code = self._compiled.get((filename, is_test), (None, None))
        return code if code and source == Path(filename).read_bytes() else None


def _compile(filename: str, is_test: bool) -> tuple[bytes, CodeType]:
    source = Path(filename).read_bytes()
    if not is_test:
        return source, compile(source, filename, "exec", dont_inherit=True)
    tree = ast.parse(source, filename)
    rewrite.rewrite_asserts(tree, source, filename)
    return source, compile(tree, filename, "exec", dont_inherit=True)
