"""The pytest plugin that runs chosen items in a child, each under a limit on CPU time."""

from __future__ import annotations

import random
import resource
import signal
import traceback
import unittest
from collections.abc import Collection, Generator
from pathlib import Path
from signal import setitimer
from time import monotonic, process_time
from types import FrameType, SimpleNamespace
from typing import Any, Literal, NoReturn

import pytest
from _pytest.assertion import util as assertion_util
from _pytest.runner import runtestprotocol
from _pytest.unittest import TestCaseFunction

from . import failure, planted
from .guard import Guard
from .server import Channel
from .tracing import Lines, LineTracer, stop_tracing


def limit_cpu(seconds: float) -> None:
    """The first timer reports where the code is. The second kills a loop in C, which runs no handler."""
    setitimer(signal.ITIMER_VIRTUAL, seconds)
    setitimer(signal.ITIMER_PROF, seconds * 1.25)


def skip_unread_reports() -> None:
    """Only a failure's first line is read, so spend nothing on diffs or on a report for each subtest."""

    def add_subtest(item: TestCaseFunction, case: Any, subtest: Any, error: Any) -> None:
        if isinstance(error, tuple):
            item._addexcinfo(error)

    TestCaseFunction.addSubTest = add_subtest  # type: ignore[assignment,method-assign]
    TestCaseFunction.failfast = True
    vars(unittest.case).update(
        difflib=SimpleNamespace(ndiff=lambda *_: ()), pprint=SimpleNamespace(pformat=lambda _: "")
    )


class Runner:
    """Runs items through pytest's own protocol, and sends an event for each."""

    def __init__(self, test_files: Collection[str]) -> None:
        self._tracer = LineTracer(test_files)
        self._test_files = test_files
        self._seed = 0
        self._guard: Guard | None = None
        self._fixture_lines: dict[str, Lines] = {}
        self._planted: dict[bool, pytest.Item] = {}
        self._status = "passed"
        self._failure: dict[str, Any] | None = None

    def plant(self, session: pytest.Session) -> None:
        module = pytest.Module.from_parent(session, path=Path(planted.__file__), nodeid="planted")
        module.obj = planted
        function = pytest.Function.from_parent(module, name=planted.planted_function.__name__)
        cases = (item for item in session.genitems(module) if isinstance(item, TestCaseFunction))
        self._planted = {False: function, True: next(cases, function)}

    def watch(self, request: dict[str, Any], channel: Channel) -> None:
        """For hangs, and for tricks if the request says so."""

        def on_timer(number: int, frame: FrameType | None) -> None:
            stop_tracing()
            places = failure.frames(reversed(list(traceback.walk_stack(frame))))
            channel.finish(timed_out=True, frames=places, lines=self._lines())

        signal.signal(signal.SIGVTALRM, on_timer)
        self._seed = request["seed"]
        if request["guard"]:
            self._guard = Guard(self._test_files, lambda trick: channel.send(trick=trick))

    def run(self, items: dict[str, pytest.Item], request: dict[str, Any], channel: Channel) -> NoReturn:
        plan = [(items[test], limit_s, trace) for test, limit_s, trace in request["tests"] if test in items]
        if request["known"] is not None:
            known = {*request["known"], *(test for test, _, _ in request["tests"])}
            limit_s, trace = request["unknown"]
            plan += [(item, limit_s, trace) for test, item in items.items() if test not in known]
        channel.send(plan=[item.nodeid for item, _, _ in plan])
        for index, (item, limit_s, trace) in enumerate(plan):
            following = plan[index + 1][0] if index + 1 < len(plan) else None
            event = self._run_one(item, following, limit_s, trace)
            channel.send(test=item.nodeid, **event)
            if request["fail_fast"] and event["status"] == "failed":
                channel.finish()
        self._guard = None
        kinds = {isinstance(item, TestCaseFunction) for item, _, _ in plan}
        verdicts = [self._run_one(self._planted[kind], None, request["import_s"], False) for kind in kinds]
        channel.finish(tampered=any(verdict["status"] == "passed" for verdict in verdicts))

    def _run_one(
        self, item: pytest.Item, following: pytest.Item | None, limit_s: float, trace: bool
    ) -> dict[str, Any]:
        self._status, self._failure = "missing", None
        random.seed(self._seed)
        children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
        started_cpu, started = process_time(), monotonic()
        limit_cpu(limit_s)
        if trace:
            self._tracer.start()
        if self._guard:
            self._guard.begin(item)
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        stop_tracing()
        if self._guard:
            self._guard.end(self._status == "passed")
        for name in getattr(item, "fixturenames", ()) if trace else ():
            self._tracer.add(self._fixture_lines.get(name, {}))
        return {
            "status": self._status,
            "failure": self._failure,
            "lines": self._lines(),
            "cpu_s": process_time() - started_cpu,
            "wall_s": monotonic() - started,
            "spawned": resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt != children,
        }

    def _lines(self) -> dict[str, list[int]]:
        return {path: list(lines) for path, lines in self._tracer.take().items()}

    def _note(self, report: pytest.TestReport) -> None:
        if report.failed and self._status != "failed":
            self._status = "failed"
            plain = {"type": "Failed", "message": str(report.longrepr), "frames": []}
            self._failure = getattr(report, "facts", None) or plain
        elif report.skipped and self._status != "failed":
            self._status = "skipped"
        elif report.when == "call" and self._status == "missing":
            self._status = "passed"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        assertion_util._reprcompare = None
        for report in runtestprotocol(item, log=False, nextitem=nextitem):
            self._note(report)
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Only subtests are logged."""
        if report.failed:
            self._note(report)

    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> pytest.TestReport:
        outcome: Literal["passed", "failed", "skipped"] = "passed"
        summary: Any = None
        facts = None
        if call.excinfo and isinstance(call.excinfo.value, (pytest.skip.Exception, unittest.SkipTest)):
            outcome, summary = "skipped", (item.nodeid, 0, "skipped")
        elif call.excinfo:
            outcome, summary, facts = "failed", "failed", failure.describe(call.excinfo.value)
        return pytest.TestReport(
            item.nodeid, ("", 0, item.name), {}, outcome, summary, call.when, facts=facts
        )

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        """A shared fixture runs once, but its lines belong to every test that uses it."""
        if fixturedef.scope == "function":
            yield
            return
        before = self._tracer.take()
        yield
        during = self._tracer.take()
        for path, lines in during.items():
            self._fixture_lines.setdefault(fixturedef.argname, {}).setdefault(path, {}).update(lines)
        self._tracer.add(before)
        self._tracer.add(during)
