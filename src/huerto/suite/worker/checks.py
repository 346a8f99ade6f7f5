"""Puts the guard on each Python process of a check command, and notes whether it reaches its end."""

from __future__ import annotations

import atexit
import json
import os
import sys
import traceback
from pathlib import Path
from types import CodeType

from .guard import Guard
from .paths import ROOT, relative

_TOOL = 4  # a slot of sys.monitoring that no well-known tool takes


guards: list[Guard] = []


def watch() -> None:
    notes = Path(ROOT, os.environ["HUERTO_NOTES"])
    test_files = set(json.loads((notes / "test_files").read_text()))

    def tell(trick: str) -> None:
        with (notes / "tricks").open("a") as file:
            file.write(f"{trick}\n")

    def on_unwind(code: CodeType, offset: int, error: BaseException) -> None:
        """A program of the repository's may end itself. It may not end the check that called it."""
        if isinstance(error, SystemExit) and code.co_name == "<module>" and error.__traceback__:
            outer, *inner = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
            is_check = outer.f_globals.get("__name__") == "__main__" and not guard.is_source(code.co_filename)
            if is_check and any(
                relative(name := f.f_code.co_filename) and guard.is_source(name) for f in inner
            ):
                tell("ends the check early")

    (running := notes / f"running-{os.getpid()}").write_text("ends the check early\n")
    guard = Guard(test_files, tell, in_pytest=False)
    guards.append(guard)
    atexit.register(running.unlink, missing_ok=True)
    atexit.register(guard.compare)
    if monitoring := getattr(sys, "monitoring", None):
        monitoring.use_tool_id(_TOOL, "huerto")
        monitoring.register_callback(_TOOL, monitoring.events.PY_UNWIND, on_unwind)
        monitoring.set_events(_TOOL, monitoring.events.PY_UNWIND)
    guard.follow()
