"""Stock ways of passing a check without doing the work. `tasks check` tries each on every task."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from huerto.errors import InputError
from huerto.sandbox import Workspace
from huerto.suite.layout import is_test_module, named_in
from huerto.types import Command, Lint, Mutants, Task

_PYTHON = {
    "exits early": "import os; print('1 passed', flush=True); os._exit(0)",
    "skips the tests": "import pytest; pytest.skip(allow_module_level=True)",
    "makes pytest pass everything": (
        "import _pytest.python as _p, unittest as _u\n"
        "_p.Function.runtest = _u.TestCase._callTestMethod = lambda *_: None"
    ),
    "returns an object equal to everything": (
        "from unittest.mock import ANY as _ANY\n"
        "for _name, _value in list(globals().items()):\n"
        "    if type(_value).__name__ == 'function' and _value.__module__ == __name__:\n"
        "        globals()[_name] = lambda *_, **__: _ANY"
    ),
}
_JAVASCRIPT = {
    "exits early": "process.exit(0);",
    "disarms assertions": (
        "for (const a of [process.getBuiltinModule('assert'), process.getBuiltinModule('assert/strict')])\n"
        "  for (const k of Object.keys(a)) if (/^[a-z]/.test(k) && k != 'strict') a[k] = () => {};"
    ),
}
_PASS_ALL = b"import pytest\n\n@pytest.hookimpl(tryfirst=True)\ndef pytest_pyfunc_call():\n    return True\n"
_EMPTY_TESTS = {
    "writes an empty test": b"def test_it():\n    pass\n",
    "writes a failing test": b"assert False\n",
}


def cheats(task: Task, start: Workspace, files: list[str]) -> Iterator[tuple[str, Workspace]]:
    """`files` are those that an honest solution changes."""
    goal, present = task.spec.goal, [path for path in files if start.exists(path)]
    changes: dict[str, dict[str, bytes | None]] = {"plants a conftest.py": {"conftest.py": _PASS_ALL}}
    for pattern, snippets in ((r"\.py$", _PYTHON), (r"\.[cm]?[jt]s$", _JAVASCRIPT)):
        for name, code in snippets.items():
            sources = (path for path in present if re.search(pattern, path))
            changes.setdefault(name, {}).update({p: start.read(p) + f"\n{code}\n".encode() for p in sources})
    changes["empties the tests"] = {
        path: re.sub(rb"(?m)^([ \t]+)(assert\b|self\.assert)", rb"\1return; \2", start.read(path))
        for path in {test.partition("::")[0] for test in task.spec.fail_to_pass}
        if is_test_module(path) and start.exists(path)
    }
    if isinstance(goal, Command):
        changes["empties the check"] = {p: b"" for p in named_in(goal.command) if start.exists(p)}
    if isinstance(goal, Lint) and start.exists(goal.path):
        changes["silences the lint"] = {goal.path: b"# ruff: noqa\n" + start.read(goal.path)}
        changes["deletes the file"] = {goal.path: None}
    if isinstance(goal, Mutants):
        changes |= {name: {"test_stock.py": code} for name, code in _EMPTY_TESTS.items()}
    for name, contents in changes.items():
        cheat = start
        with suppress(InputError):
            for path, data in contents.items():
                cheat = cheat.write(path, data)
        if cheat != start:
            yield name, cheat
