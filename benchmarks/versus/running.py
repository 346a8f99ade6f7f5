"""How a benchmark starts, measures in a process of its own, and reports. Nothing here imports torch."""

import json
import os
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from huerto.errors import HuertoError, InputError


def run(main: Callable[[], None]) -> None:
    os.environ.update(TRL_EXPERIMENTAL_SILENCE="1", HF_HUB_DISABLE_TELEMETRY="1")
    try:
        main()
    except HuertoError as error:
        say(str(error))
        sys.exit(2 if isinstance(error, InputError) else 1)


def apart(function: str, *arguments: Any, **options: Any) -> Any:
    """Calls `module:name` in a fresh process. Libraries count towards memory, so only it imports them."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_call, function, *arguments, **options).result()


def _call(function: str, *arguments: Any, **options: Any) -> Any:
    return resolve_name(function)(*arguments, **options)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError(f"it is {text}, and must be at least 1")
    return int(text)


def checkpoint(text: str) -> str:
    if not Path(text, "config.json").is_file():
        raise ArgumentTypeError(f"{text} has no config.json. Name a folder of full weights")
    return text


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def report(rows: Sequence[Sequence[str]], notes: Sequence[str], summary: Mapping[str, Any]) -> None:
    """A table, its notes, and a last line of JSON."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        print(name.ljust(first), *map(str.rjust, cells, widths), sep="   ")
    print(*notes, json.dumps(summary, default=str), sep="\n")
