"""Starts pytest as the repository configures it, less what gets in the way, and collects."""

from __future__ import annotations

import os
import random
import re
from collections.abc import Callable, Generator, Sequence
from importlib.metadata import distributions
from typing import Any

import pytest

from . import failure
from .paths import ROOT
from .runner import Runner

# These measure, spread, shuffle, repeat or decorate a run. None changes what a test means.
UNWANTED_PLUGINS = re.compile(
    r"pytest_cov|xdist.*|(pytest_)?(randomly|random_order|rerunfailures|sugar|html.*|metadata|testmon|instafail)"
)
FLAGS = re.compile(
    r"--(no-cov.*|cov-(branch|append|reset)|strict-config|pdb|random-order|testmon|instafail)|-n.+"
)
OPTIONS = re.compile(r"-n|--(cov.*|numprocesses|maxprocesses|dist|randomly-.*|reruns.*|html|basetemp)")

Items = dict[str, pytest.Item]
Errors = dict[str, dict[str, Any]]


def arguments(settings: dict[str, Any]) -> list[str]:
    """pytest's command line. Where no installed plugin is wanted, pytest is also spared the search."""
    names = {e.name for d in distributions() for e in d.entry_points if e.group == "pytest11"}
    blocked = {
        name for name in names if name in settings["unused_plugins"] or UNWANTED_PLUGINS.fullmatch(name)
    }
    if blocked == names:
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return [
        *(f"-pno:{name}" for name in sorted({*blocked, "faulthandler"})),
        *settings["options"],
        f"--rootdir={ROOT}",
        f"--confcutdir={ROOT}",
        "--capture=no",
        "--color=no",
        "--maxfail=0",
        "-Wignore::pytest.PytestConfigWarning",
        "--override-ini=log_cli=false",
        f"--override-ini=log_file={os.devnull}",
        f"--override-ini=cache_dir={os.environ['TMPDIR']}/cache",
    ]


def without_unwanted(args: Sequence[str]) -> list[str]:
    kept, takes_value = [], False
    for arg in args:
        is_value = takes_value and not arg.startswith("-")
        name = arg.partition("=")[0]
        takes_value = name == arg and not FLAGS.fullmatch(arg) and bool(OPTIONS.fullmatch(arg))
        if not (is_value or FLAGS.fullmatch(name) or OPTIONS.fullmatch(name)):
            kept.append(arg)
    return kept


class Collector:
    """The plugin that hands over the collected items, in place of pytest's loop."""

    def __init__(self, runner: Runner, then: Callable[[Items, Errors], None]) -> None:
        self._runner = runner
        self._then = then
        self._errors: Errors = {}

    def collect(self, args: list[str]) -> None:
        random.seed(0)
        code = pytest.main(args, plugins=[self])
        stopped = {"type": "UsageError", "message": f"pytest stopped with status {int(code)}", "frames": []}
        self._then({}, self._errors or {"": stopped})

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, args: list[str]) -> Generator[None, Any, None]:
        args[:] = without_unwanted(args)
        outcome = yield
        if outcome.excinfo:
            self._errors[""] = failure.describe(outcome.excinfo[1])

    def pytest_exception_interact(self, node: pytest.Collector, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            self._errors[node.nodeid] = failure.describe(call.excinfo.value)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        session.config.pluginmanager.register(self._runner)
        self._runner.plant(session)
        self._then({item.nodeid: item for item in session.items}, self._errors)
