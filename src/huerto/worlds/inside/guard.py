"""Runs a program that a model wrote, and halts it where it breaks a rule. The sandbox is the real wall."""

from __future__ import annotations

import builtins
import gc
import importlib
import os
import random
import signal
import sys
import types
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from . import loading
from .interface import Fault

MODULES = (
    *("__future__", "abc", "ast", "base64", "bisect", "collections", "collections.abc", "copy"),
    *("dataclasses", "datetime", "decimal", "enum", "fractions", "functools", "hashlib", "heapq"),
    *("itertools", "json", "math", "operator", "random", "re", "statistics", "string", "textwrap", "typing"),
)
WITHHELD = ("open", "eval", "exec", "compile", "globals", "breakpoint", "input", "help")
STEP_CPU_S = 1.0
FILE = "<program>"
_OUTWARD = ("open", "os.", "socket.", "subprocess.", "_posixsubprocess.", "_thread.", "ctypes.", "resource.")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

dice: random.Random = vars(random)["_inst"]  # behind the functions of `random`. A batch has one an episode
_views: dict[str, types.ModuleType] = {}


def prepare(bases: str) -> None:
    """Once for all programs, in the process that they are forked from."""
    for name in {*random.__all__} & {*dir(dice)}:
        setattr(random, name, partial(_draw, name))
    for name in MODULES:
        _views[name] = _view(importlib.import_module(name))
    vars(_views["collections"])["abc"] = _views["collections.abc"]
    _views["bases"] = _view(loading.executed(compile(bases, "<bases>", "exec", dont_inherit=True), "bases"))
    gc.freeze()  # or each fork would copy the pages that a collection touches


class Program:
    """`halt` reports a fault and ends the process, so that no `except` can swallow it."""

    def __init__(self, text: str, halt: Callable[[str, str], NoReturn]) -> None:
        self._halt, self._code = halt, compile(text, FILE, "exec", dont_inherit=True)
        kept = {name: value for name, value in vars(builtins).items() if name not in WITHHELD}
        self._builtins = {**kept, "__import__": _import, "print": lambda *_, **__: None}
        signal.signal(signal.SIGVTALRM, self._overran)
        sys.addaudithook(self._audit)
        wind()

    def run(self) -> dict[str, Any]:
        """New globals and classes each time."""
        return vars(loading.executed(self._code, __builtins__=self._builtins))

    def _overran(self, _: int, frame: types.FrameType | None) -> None:
        self._halt("timeout", f"took too long{_line(frame) or ''}. Look for an endless loop.")

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        # The standard library reads its own modules when it first needs them.
        if not event.startswith(_OUTWARD) or event == "os.listdir":
            return
        if (event != "open" or arguments[2] & _WRITING) and (line := _line(sys._getframe())):
            self._halt("forbidden", f"tried {event}{line}. Use no files, network or processes.")


def wind() -> None:
    """Processor time, so that a busy machine changes no verdict. A loop in C meets only the second timer."""
    signal.setitimer(signal.ITIMER_VIRTUAL, STEP_CPU_S)
    signal.setitimer(signal.ITIMER_PROF, 2 * STEP_CPU_S)


def refuse_real(chosen: type) -> None:
    if getattr(chosen, "real_system", None):
        raise Fault("real_system", "declares real_system. Remove it: a designed environment reaches nothing.")


def _draw(name: str, /, *arguments: Any, **keywords: Any) -> Any:
    return getattr(dice, name)(*arguments, **keywords)


def _view(module: types.ModuleType) -> types.ModuleType:
    """Without the modules that it imports, and apart from the one that the worker uses."""
    view = types.ModuleType(module.__name__)
    for name in getattr(module, "__all__", dir(module)):
        if not name.startswith("_") and not isinstance(value := getattr(module, name), types.ModuleType):
            setattr(view, name, value)
    return view


def _import(name: str, _: Any = None, __: Any = None, wanted: Any = (), level: int = 0) -> Any:
    if name not in _views:  # C code asks this way too, and then looks in sys.modules
        importlib.import_module(name)
    return _views.get(name if wanted else name.partition(".")[0])


def _line(frame: types.FrameType | None) -> str | None:
    while frame and frame.f_code.co_filename != FILE:
        frame = frame.f_back
    return f" at line {frame.f_lineno}" if frame else None
