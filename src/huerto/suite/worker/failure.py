"""Reduces an exception to plain facts. pytest's own rendering costs more than most tests do."""

from __future__ import annotations

import doctest
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import Any

from .paths import ROOT, relative

MAX_CHARACTERS = 1000
MAX_FRAMES = 40


def describe(error: BaseException) -> dict[str, Any]:
    """The error's type and message, and the repository's frames, outermost first."""
    if type(error).__name__ == "MultipleDoctestFailures":
        error = error.failures[0]  # type: ignore[attr-defined]
    if isinstance(error, doctest.UnexpectedException):
        return {**describe(error.exc_info[1]), "statement": error.example.source}
    if isinstance(error, doctest.DocTestFailure):
        message = f"{error.got.strip() or None} != {error.example.want.strip() or None}"
        return {"type": "AssertionError", "message": message, "frames": [], "statement": error.example.source}
    # pytest wraps what goes wrong in an import.
    if type(error).__name__ in ("CollectError", "ConftestImportFailure") and error.__cause__:
        return describe(error.__cause__)
    places = frames(traceback.walk_tb(error.__traceback__))
    if isinstance(error, SyntaxError) and (path := relative(error.filename or "")):
        return {"type": type(error).__name__, "message": error.msg, "frames": [(path, error.lineno or 1)]}
    try:
        message = str(error)
    except Exception:  # the repository's own __str__ can be what is broken
        message = ""
    message = message.replace(ROOT, "").replace(ROOT[:-1], ".")[:MAX_CHARACTERS]
    return {"type": type(error).__name__, "message": message, "frames": places}


def frames(stack: Iterable[tuple[FrameType, int]]) -> list[tuple[str, int]]:
    places = [(path, line) for frame, line in stack if (path := relative(frame.f_code.co_filename)) and line]
    return places if len(places) <= MAX_FRAMES else places[: MAX_FRAMES // 2] + places[-MAX_FRAMES // 2 :]
