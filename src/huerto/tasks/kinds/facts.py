"""A request for a check on an argument, less the error's wording. Only the user knows it."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from functools import partial

from huerto.sandbox import Workspace
from huerto.suite.layout import is_test_module
from huerto.tasks.proof import is_proved
from huerto.tasks.splits import draw
from huerto.tasks.stock import Stock, tried
from huerto.tasks.targets import Target
from huerto.types import Fact, Spec, Task

_WORDINGS = ("{} is required", "missing {}", "no {} was given", "{} must be set")
_CUES = ("message", "word", "text", "say", "string", "phras", "error")
_TEST = """\
import importlib

import pytest


def test_none_is_refused():
    with pytest.raises(ValueError) as refusal:
        importlib.import_module({module!r}).{function}({arguments})
    assert str(refusal.value) == {message!r}
"""


def facts(stock: Stock) -> Iterator[Task]:
    return tried(partial(_try, stock), stock.targets)


def _try(stock: Stock, target: Target) -> Task | None:
    project, signature = target.project, target.node.args
    names = [argument.arg for argument in (*signature.posonlyargs, *signature.args)]
    required = names[: len(names) - len(signature.defaults)]
    tests = [file for test in target.tests if is_test_module(file := test.partition("::")[0])]
    if "." in target.function or not (required and target.body and tests):
        return None
    number = int(draw(stock.seed, target.cluster, target.code) * 9000) + 1000
    message = f"E{number}: " + _WORDINGS[number % len(_WORDINGS)].format(required[0])
    check = [f"if {required[0]} is None:", f'    raise ValueError("{message}")']
    original, solved = Workspace(project.base), target.with_lines(target.body[:0], check)
    root = max((r for r in project.site.roots if target.path.startswith(f"{r}/")), key=len, default=".")
    module = (
        target.path.removeprefix(f"{root}/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    )
    arguments = ", ".join("None" for _ in required)
    test = _TEST.format(module=module, function=target.function, arguments=arguments, message=message)
    file = posixpath.join(posixpath.dirname(tests[0]), "test_requested_check.py")
    if original.exists(file) or not target.stays_quick(solved):
        return None
    spec = Spec(
        str(project.base.origin),
        fail_to_pass=(f"{file}::test_none_is_refused",),
        pass_to_pass=target.tests,
        solution=solved.diff(original),
        test_patch=original.write(file, test.encode()).diff(original),
        fact=Fact(f'The message must be exactly "{message}".', _CUES),
        setup=project.site.setup,
    )
    statement = (
        f"Make `{target.function}` in {target.path} raise ValueError when `{required[0]}` is None, "
        "with the message that our support team chose."
    )
    task = stock.task(project, target.cluster, "fact", statement, spec, f"request:{target.path}")
    return task if is_proved(project, task) else None
