"""What a test run gives back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Status = Literal["passed", "failed", "skipped", "missing"]


@dataclass(frozen=True)
class Outcome:
    """How one test ended. A test that was not found, or not reached, is missing."""

    status: Status
    output: str = ""  # of a failure: the test's statement, then the error
    lines: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # by file, in order of first run
    frames: tuple[tuple[str, int], ...] = ()  # the failure's path and line in each frame, outermost first


PASSED, MISSING = Outcome("passed"), Outcome("missing")


@dataclass(frozen=True)
class Report:
    """The outcome of each test that was asked for, in order."""

    outcomes: Mapping[str, Outcome]
    timed_out: bool = False
    broken: str = ""  # why the code could not be imported, or how the process died

    @property
    def ok(self) -> bool:
        finished = not (self.timed_out or self.broken)
        return finished and all(outcome.status == "passed" for outcome in self.outcomes.values())

    @property
    def failed(self) -> tuple[str, ...]:
        return tuple(test for test, outcome in self.outcomes.items() if outcome.status == "failed")


@dataclass(frozen=True)
class Suspect:
    """A line that may hold the fault."""

    path: str
    line: int
    score: float


@dataclass(frozen=True)
class Check:
    """The whole suite's result, and the suspects, best first."""

    report: Report
    suspects: tuple[Suspect, ...] = ()
