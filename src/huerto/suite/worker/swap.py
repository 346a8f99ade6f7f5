"""Gives live functions the code of an edit, so that nothing has to be imported again."""

from __future__ import annotations
import __future__

import gc
import inspect
import linecache
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from types import CodeType, FunctionType, GeneratorType
from typing import Any

from .paths import ROOT, relative
from .sources import imported_files

KIND = (
    inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR | inspect.CO_ITERABLE_COROUTINE
)
POSTPONED = __future__.annotations.compiler_flag


class LiveFunctions:
    """Every function of the repository that exists after collection, by file and first line."""

    def __init__(self) -> None:
        self._files: dict[str, dict[int, list[FunctionType]]] = {}
        self._imported = imported_files()
        suspended = []
        for value in gc.get_objects():
            if type(value) is FunctionType and (path := relative(value.__code__.co_filename)):
                self._files.setdefault(path, {}).setdefault(value.__code__.co_firstlineno, []).append(value)
            elif type(value) is GeneratorType and (path := relative(value.gi_code.co_filename)):
                suspended.append((path, value.gi_code.co_firstlineno))
        # A generator that exists already would keep the old code.
        self._pinned = set(suspended)

    def swap(self, edit: dict[str, Any]) -> bool:
        """Apply one file's edit. False means that only a fresh import gives the right behaviour."""
        path = edit["path"]
        live = self._files.get(path, {})
        linecache.cache.pop(ROOT + path, None)
        if path not in self._imported and not live:  # if a test imports it, it is read from the workspace
            return True
        for piece in edit["pieces"]:
            for name, old_line, new_line in piece["functions"]:
                # The function that evaluates its annotations starts on the same line.
                functions = [f for f in live.pop(old_line, []) if f.__code__.co_name != "__annotate__"]
                if not functions or (path, old_line) in self._pinned:
                    return False
                code = _compile(piece, functions[0].__code__, name, new_line)
                for function in functions:
                    if code is None or _shape(code) != _shape(function.__code__):
                        return False
                    function.__code__ = code
        if any(delta for _, delta in edit["shifts"]):
            starts = [start for start, _ in edit["shifts"]]
            for line, functions in live.items():
                if delta := edit["shifts"][bisect_right(starts, line) - 1][1]:
                    for function in functions:
                        function.__code__ = _moved(function.__code__, delta)
        return True


def _compile(piece: dict[str, Any], old: CodeType, name: str, line: int) -> CodeType | None:
    source = "\n" * (piece["line"] - 1) + piece["source"]
    try:
        with warnings.catch_warnings():
            # The repository's warning filters decide what a warning at import means.
            warnings.simplefilter("error")
            module = compile(source, old.co_filename, "exec", old.co_flags & POSTPONED, dont_inherit=True)
    except SyntaxError:
        return None
    return next((c for c in _nested(module) if (c.co_name, c.co_firstlineno) == (name, line)), None)


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _shape(code: CodeType) -> tuple[Any, ...]:
    return code.co_name, code.co_freevars, code.co_flags & KIND


def _moved(code: CodeType, delta: int) -> CodeType:
    constants = tuple(_moved(c, delta) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_firstlineno=code.co_firstlineno + delta, co_consts=constants)
