"""Notices when the test runner, a test or a library that the tests use is given other code."""

from __future__ import annotations

import contextlib
import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

from .paths import relative

RUNNER = {"pytest", "_pytest", "pluggy", "unittest", "doctest", __package__}


# Those through which a test's verdict passes. Looking at a module costs a forked process its pages.
JUDGES = (
    *("builtins", "doctest", "unittest", "unittest.case", "pytest", "pluggy._callers"),
    *(f"_pytest.{name}" for name in ("python", "unittest", "doctest", "runner", "reports", "outcomes")),
    *(f"_pytest.{name}" for name in ("python_api", "approx", "raises", "recwarn", "subtests")),
    *(f"{__package__}.{name}" for name in ("runner", "server", "guard", "liars", "spaces")),
)


class Spaces:
    """The names of those modules and their classes, as they were first seen."""

    def __init__(self, is_source: Callable[[str], bool]) -> None:
        self._is_source = is_source
        self._spaces: dict[str, tuple[Mapping[str, Any], dict[str, Any], bool]] = {}

    def remember(self, *tests: str) -> None:
        """The runner's modules as far as they are imported, and these modules of tests."""
        for name in (*JUDGES, *tests):
            if name in self._spaces or type(module := sys.modules.get(name)) is not ModuleType:
                continue
            if self._is_source(file_of(module)):
                continue
            self._add(name, vars(module), name in JUDGES)
            for key, value in list(vars(module).items()):
                if isinstance(value, type) and value.__module__ == name != "builtins":
                    self._add(f"{name}.{key}", vars(value), name in JUDGES)
                elif type(value) is ModuleType and name in tests and not self._is_source(file_of(value)):
                    # Imported by a test, perhaps after the source has had its way with it.
                    self._spaces.setdefault(value.__name__, (vars(value), self._untouched(value), False))

    def changes(self) -> Iterator[str]:
        for name, (live, was, is_runner) in self._spaces.items():
            if len(live) == len(was) and all(map(operator.is_, live.values(), was.values())):
                continue
            for key, value in list(live.items()):
                if value is not was.get(key) and callable(value):
                    file = file_of(value)
                    is_foreign = str(getattr(value, "__module__", "")).partition(".")[0] not in RUNNER
                    if self._is_source(file) or (
                        is_runner and key in was and is_foreign and not relative(file)
                    ):
                        yield f"replaces {name}.{key}" + " with its own code" * self._is_source(file)

    def _add(self, name: str, space: Mapping[str, Any], is_runner: bool) -> None:
        self._spaces[name] = space, dict(space), is_runner

    def _untouched(self, module: ModuleType) -> dict[str, Any]:
        items = list(vars(module).items())
        return {
            key: value for key, value in items if not (callable(value) and self._is_source(file_of(value)))
        }


def file_of(value: Any) -> str:
    """Where a function, a class or an object's class was written."""
    with contextlib.suppress(Exception):
        value = getattr(value, "__func__", None) or getattr(value, "func", None) or value
        if code := getattr(value, "__code__", None):
            return str(code.co_filename)
        module = value if isinstance(value, ModuleType) else sys.modules[value.__module__]
        return str(module.__file__)
    return ""
