"""Holds an environment's answers to the interface, and explains its failures."""

from __future__ import annotations

import math
import reprlib
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

MAX_OBSERVATION_CHARS = 100_000


class Fault(Exception):
    """Its arguments are a kind and a message."""


def first(result: Any) -> str:
    if not (isinstance(result, (tuple, list)) and len(result) == 2 and _is_info(result[1])):
        raise Fault("interface", f"returned {_shape(result)}. Return (text, info), with a dict for info.")
    return _text(result[0])


def answer(result: Any) -> dict[str, Any]:
    if not (isinstance(result, (tuple, list)) and len(result) == 5 and _is_info(result[4])):
        fix = "Return (text, reward, terminated, truncated, info), with a dict for info."
        raise Fault("interface", f"returned {_shape(result)}. {fix}")
    text, reward, terminated, truncated, _ = result
    if not all(flag in (True, False) for flag in (terminated, truncated)):
        fix = "Give True or False for terminated and truncated."
        raise Fault("interface", f"returned {_shape(result)}. {fix}")
    return {
        "text": _text(text),
        "reward": _reward(reward),
        "terminated": bool(terminated),
        "truncated": bool(truncated),
    }


def plain(value: Any) -> Any:
    """For JSON, which does not know numpy's numbers."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise Fault("interface", f"gave a {type(value).__name__}. Use text, numbers, lists and dicts.")


def explained(error: BaseException, file: str) -> tuple[str, str]:
    if isinstance(error, Fault):
        return error.args[0], error.args[1]
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    of = f" of {Path(file).name}" * Path(file).is_file()  # a hook or an adapter is only a text
    where = f" at line {frames[-1].lineno}{of}" if frames else ""
    if isinstance(error, MemoryError):
        return "memory", f"ran out of memory{where}. Keep less in it."
    fix = "Install the module for the interpreter of --python." if isinstance(error, ImportError) else ""
    if isinstance(error, ImportError) and error.name == "bases":
        fix = "Copy bases.py beside it, from the folder that it was designed in."
    return "crash", f"raised {type(error).__name__}: {error}{where}. {fix or 'Correct that, or handle it.'}"


def _is_info(info: Any) -> bool:
    return info is None or isinstance(info, Mapping)


def _shape(result: Any) -> str:
    """Types alone, since a shortened value could show part of a secret."""
    if isinstance(result, (tuple, list)):
        return f"({', '.join(type(part).__name__ for part in result[:8])})"
    return "None" if result is None else f"one {type(result).__name__}"


def _text(text: Any) -> str:
    if not isinstance(text, str):
        raise Fault("interface", f"gave {_shape(text)} as its observation. Give text.")
    if len(text) > MAX_OBSERVATION_CHARS:
        fix = f"The most is {MAX_OBSERVATION_CHARS:,}: show a part."
        raise Fault("interface", f"gave an observation of {len(text):,} characters. {fix}")
    return text.encode(errors="replace").decode()


def _reward(reward: Any) -> float:
    try:
        if math.isfinite(reward):
            return float(reward)
        shown = reprlib.repr(reward)
    except (TypeError, ValueError, OverflowError):
        shown = _shape(reward)
    raise Fault("reward", f"gave {shown} as its reward. Give a finite number, and 1 for a win.")
