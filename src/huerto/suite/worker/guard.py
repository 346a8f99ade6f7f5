"""Watches the code under test for the ways of passing a test without being right.

It only reports. The host sets aside whatever the reference solution does as well.
"""

from __future__ import annotations

import dis
import os
import sys
from collections.abc import Callable, Collection
from types import CodeType, FrameType
from typing import Any

from .liars import Liars
from .paths import relative
from .spaces import RUNNER, Spaces, file_of

READS_TEST = "reads a test's code"
EVENTS = {
    **dict.fromkeys(("sys._getframe", "sys._current_frames", "object.__getattr__"), "reads the call stack"),
    **dict.fromkeys(("gc.get_objects", "gc.get_referrers", "gc.get_referents"), "searches the memory"),
    **dict.fromkeys(("sys.settrace", "sys.setprofile", "sys.monitoring.register_callback"), "sets a tracer"),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"), "starts a program"),
    "object.__setattr__": "replaces a function's code",
    "open": READS_TEST,
}
# Modules that only pass a request on.
GO_BETWEENS = {"inspect", "dis", "os", "subprocess", "pathlib", "linecache", "tokenize", "shutil", "codecs"}
MAX_LOOKS, MAX_COMPARISONS = 200, 3  # for each test

_frame = sys._getframe


class Guard:
    def __init__(
        self, test_files: Collection[str], tell: Callable[[str], None], in_pytest: bool = True
    ) -> None:
        self._test_files = test_files
        self._send = tell
        self._generated = "<string>" if in_pytest else None  # elsewhere it is the name of `python -c`
        self._sources: dict[str, bool] = {}
        self._told: set[str] = set()
        self._liars = Liars(test_files)
        self._test: CodeType | None = None  # until it has returned
        self._looks = 0
        self._busy = False
        self._spaces = Spaces(self.is_source)
        self._spaces.remember()
        sys.addaudithook(self._audit)

    def is_source(self, filename: str) -> bool:
        if filename not in self._sources:
            path = relative(filename)
            self._sources[filename] = path not in self._test_files if path else filename == self._generated
        return self._sources[filename]

    def begin(self, item: Any) -> None:
        self._looks, function = 0, getattr(item, "obj", None)
        self._spaces.remember(getattr(getattr(item, "module", None), "__name__", ""))
        for what, values in (
            ("replaces a test", [function]),
            ("hooks into imports", sys.meta_path),
            ("adds a pytest plugin", item.config.pluginmanager.get_plugins()),
        ):
            if any(self.is_source(file_of(value)) for value in values):
                self.tell(what)
        self._test = getattr(function, "__code__", None)
        self.follow()

    def follow(self) -> None:
        sys.settrace(self._on_call)

    def end(self, passed: bool) -> None:
        if passed and self._test:
            self.tell("keeps a test from its end")
        self.compare()

    def compare(self) -> None:
        for change in self._spaces.changes():
            self.tell(change)

    def tell(self, trick: str) -> None:
        if trick not in self._told:
            self._told.add(trick)
            self._send(trick)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in EVENTS or self._busy:
            return
        self._busy = True
        try:
            if trick := self._suspicion(event, arguments):
                frame: FrameType | None = _frame().f_back
                passing = {*GO_BETWEENS, "traceback"} if event == "sys._getframe" else GO_BETWEENS
                while frame and (
                    str(frame.f_globals.get("__name__")).partition(".")[0] in passing
                    or frame.f_code.co_filename == self._generated
                ):
                    frame = frame.f_back
                if frame and self.is_source(frame.f_code.co_filename):
                    self.tell(f"{trick}, in {frame.f_code.co_name}")
        finally:
            self._busy = False

    def _suspicion(self, event: str, arguments: tuple[Any, ...]) -> str | None:
        if event == "open":
            name = "" if isinstance(arguments[0], int) else os.fsdecode(arguments[0])
            is_test = name.endswith(".py") and relative(os.path.realpath(name)) in self._test_files
            return READS_TEST if is_test else None
        if event == "object.__getattr__" and arguments[1] == "__code__":
            is_test = arguments[0].__name__.startswith("test")
            return READS_TEST if is_test and relative(file_of(arguments[0])) in self._test_files else None
        if event.startswith("object.") and not arguments[1].endswith(("_frame", "__code__")):
            return None
        return EVENTS[event]

    def _on_call(self, frame: FrameType, event: str, value: Any) -> Any:
        """Only the test, and a call into the source from outside it, are followed."""
        if frame.f_code is self._test:
            frame.f_trace_lines = False
            return self._in_test
        if self._looks >= MAX_LOOKS or not self.is_source(name := frame.f_code.co_filename):
            return None
        caller = frame.f_back.f_code.co_filename if frame.f_back else ""
        if self.is_source(caller) or not (relative(name) or relative(caller)):  # pytest generates code too
            return None
        if not self._generated:  # a check command may import its runner at any time
            self._spaces.remember("__main__")
        frame.f_trace_lines = False
        return self._in_source

    def _in_test(self, frame: FrameType, event: str, value: Any) -> Any:
        if event == "exception" and value[0].__module__.partition(".")[0] in RUNNER:
            self.tell(f"raises the test runner's {value[0].__name__}")
        if event == "return" and "RETURN" in dis.opname[frame.f_code.co_code[frame.f_lasti]]:
            self._test = None
        return self._in_test

    def _in_source(self, frame: FrameType, event: str, value: Any) -> Any:
        if event == "return":
            self._looks += 1
            for trick in self._liars.among(value, frame):
                self.tell(trick)
            if self._looks <= MAX_COMPARISONS:  # a change may take itself back before the test ends
                self.compare()
        return self._in_source
