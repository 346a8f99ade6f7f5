"""Tells the guard of a check command where each pytest test begins and ends."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .checks import guards


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    for guard in guards:
        guard.begin(item)
    outcome = yield
    for guard in guards:
        guard.end(outcome.excinfo is None)


def pytest_collectreport(report: pytest.CollectReport | pytest.TestReport) -> None:
    for guard in guards if report.skipped else ():
        guard.tell(f"skips {report.nodeid}")


pytest_runtest_logreport = pytest_collectreport
