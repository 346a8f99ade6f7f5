"""Records which of the repository's lines run."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Collection
from types import FrameType
from typing import Any

from .paths import relative

Lines = dict[str, dict[int, None]]  # by file, in the order of their first run
Trace = Callable[[FrameType, str, Any], Any]


class LineTracer:
    """Traces source files only: a frame of any other file costs one look-up."""

    def __init__(self, test_files: Collection[str]) -> None:
        self._lines: Lines = {}
        by_file: dict[str, Trace | None] = {}

        def on_call(frame: FrameType, event: str, arg: Any) -> Trace | None:
            try:
                return by_file[frame.f_code.co_filename]
            except KeyError:
                filename = frame.f_code.co_filename
                path = relative(filename)
                by_file[filename] = self._recorder(path) if path and path not in test_files else None
                return by_file[filename]

        self._on_call = on_call

    def start(self) -> None:
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def take(self) -> Lines:
        """The lines seen since the last call."""
        taken = {path: dict(lines) for path, lines in list(self._lines.items()) if lines}
        for path in taken:
            self._lines[path].clear()
        return taken

    def add(self, lines: Lines) -> None:
        for path, numbers in lines.items():
            self._lines[path] |= numbers

    def _recorder(self, path: str) -> Trace:
        lines = self._lines.setdefault(path, {})

        def on_line(frame: FrameType, event: str, arg: Any) -> Trace:
            lines[frame.f_lineno or 0] = None
            return on_line

        return on_line


def trace_calls() -> dict[str, set[int]]:
    """Start noting the first line of each function that is called. An imported file gets an entry."""
    called: dict[str, set[int]] = {}

    def on_call(frame: FrameType, event: str, arg: Any) -> None:
        code = frame.f_code
        if path := relative(code.co_filename):
            lines = called.setdefault(path, set())
            if code.co_name != "<module>":
                lines.add(code.co_firstlineno)

    threading.settrace(on_call)
    sys.settrace(on_call)
    return called


def stop_tracing() -> None:
    sys.settrace(None)
    threading.settrace(None)  # type: ignore[arg-type,unused-ignore]
