"""Measures the unchanged repository once: which tests can be trusted, their cost, and their coverage."""

from __future__ import annotations

import math
import shlex
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched
from typing import Any

from huerto.errors import InputError
from huerto.progress import Progress
from huerto.sandbox import Workspace
from huerto.suite import causes
from huerto.suite.journal import Journal
from huerto.suite.layout import looks_like_test_file
from huerto.suite.output import import_failure_text
from huerto.suite.pool import Pool, code_version
from huerto.suite.report import Status
from huerto.suite.runs import Job, execute, files_of
from huerto.suite.site import Site

WALL_FACTOR = 10  # a test may wait this many times as long as it may compute
PATIENT_CPU_S = 60.0
UNTRACED_CPU_S = 0.5  # tracing a slower test would cost more than always running it
TRACED_CPU_S = 10.0
SERVICE_START_S = 1.0
BATCH = 200  # tests; an interruption loses at most one batch
SAMPLE = 16  # tests, from which the time is estimated
Events = dict[str, Mapping[str, Any]]


class MissingModules(InputError):
    def __init__(self, site: Site, cause: str) -> None:
        self.cause = cause
        super().__init__(
            f"The tests of {site.base.origin} cannot be imported by {site.interpreter.path}:\n{cause}\n"
            "Install the repository's dependencies there, name another interpreter with --python, "
            "or have huerto build an environment with --build-env."
        )


def memory_mb(quick: bool) -> int:
    return 1024 if quick else 4096


@dataclass(frozen=True)
class Measured:
    """One test on the base."""

    status: Status
    cpu_s: float
    wall_s: float
    traced_s: float | None  # None if it is too slow to trace
    lines: Mapping[str, Sequence[int]]
    opaque: bool  # it may run more than `lines`, as in a subprocess


@dataclass(frozen=True)
class Baseline:
    tests: Mapping[str, Measured]
    left_out: Mapping[str, str]
    uncollected: Sequence[str]  # files that cannot be imported
    test_files: Sequence[str]
    doctested: Sequence[str]  # source files whose docstrings are tests
    called_at_import: Mapping[str, Sequence[int]]  # first lines of functions, for each imported file
    import_s: float
    cold: bool  # pytest itself imports the repository

    @cached_property
    def by_line(self) -> Mapping[str, Mapping[int, set[str]]]:
        index: dict[str, dict[int, set[str]]] = {}
        for test, measured in self.tests.items():
            for path, lines in measured.lines.items():
                for line in lines:
                    index.setdefault(path, {}).setdefault(line, set()).add(test)
        return index


def load_baseline(pool: Pool, quick: bool, progress: Progress) -> Baseline:
    """Whatever the cache lacks is measured now."""
    site, interpreter = pool.site, pool.site.interpreter
    # Installing or removing a package changes the time of its folder.
    folders = (f for root in interpreter.readable for f in root.glob("python*/site-packages"))
    packages = [(str(folder), folder.stat().st_mtime_ns) for folder in sorted(folders)]
    # A test can pass in one sandbox and fail in another.
    runner = (str(interpreter.path), interpreter.version, packages, site.sandbox.name, code_version())
    journal = Journal(site.base.digest, site.setup, runner, quick)
    survey = journal.get("survey", lambda: _with_tests(pool.survey(), site))
    candidates: list[str] = survey["tests"]
    trial = _Trial(pool, journal, survey, quick, progress)
    trial.estimate(candidates)
    first = trial.in_batches("first", candidates, trial.limit_s)
    if quick:
        left_out, second = trial.sift(first)
    else:
        traceable = [test for test in candidates if first[test].get("cpu_s", math.inf) < UNTRACED_CPU_S]
        left_out, second = {}, trial.in_batches("traced", traceable, TRACED_CPU_S, trace=True)
    tests = {t: _measured(first[t], second.get(t, {})) for t in candidates if t not in left_out}
    if not tests:
        test, cause = next(iter(left_out.items()))
        if cause == causes.NO_MODULE:
            raise MissingModules(site, _error(first[test]["failure"]))
        raise InputError(
            f"None of the tests of {site.base.origin} can be used: {test} {cause}, for one. Training needs "
            f"tests that pass reliably in under {trial.limit_s} s each; fix or add some, or see "
            f"{causes.REMEDIES.get(cause, '--tests')}."
        )
    for file, facts in survey["errors"].items() if quick else ():
        cause = causes.of_status("failed", _error(facts))
        left_out[file] = causes.UNIMPORTABLE if cause == causes.FAILS else cause
    in_source = {t for t in survey["doctests"] if t.partition("::")[0].endswith(".py")}
    test_files = files_of({*candidates} - in_source)
    doctested = [
        path for path in files_of(in_source) if not (path in test_files or looks_like_test_file(path))
    ]
    facts = survey["called"], survey["import_s"], survey["cold"]
    return Baseline(tests, left_out, list(survey["errors"]), test_files, doctested, *facts)


@dataclass(frozen=True)
class _Trial:
    """Runs of the base's tests. Each is kept in the journal."""

    pool: Pool
    journal: Journal
    survey: Mapping[str, Any]
    quick: bool
    progress: Progress

    @property
    def limit_s(self) -> float:
        return self.pool.site.setup.max_test_s if self.quick else PATIENT_CPU_S

    def estimate(self, tests: Sequence[str]) -> None:
        """From a sample of the tests, each run alone."""
        if "first 0" in self.journal or len(tests) < 2 * SAMPLE:
            return
        sample, started = tests[:: len(tests) // SAMPLE], time.monotonic()
        in_test_s = sum(self._run([test], self.limit_s)[test].get("wall_s", self.limit_s) for test in sample)
        alone_s = (time.monotonic() - started + in_test_s) / self.pool.size if self.quick else 2 * in_test_s
        seconds = (alone_s + (1 + self.quick) * in_test_s) * len(tests) / len(sample)
        causes.tell_estimate(self.progress, self.pool.site.base.origin, len(tests), seconds)

    def in_batches(
        self, name: str, tests: Sequence[str], limit_s: float, *, trace: bool = False, seed: int = 0
    ) -> Events:
        events: Events = {}
        for number, batch in enumerate(batched(tests, BATCH)):
            if (key := f"{name} {number}") not in self.journal:
                self.progress.show("running the tests", len(events) / len(tests))
            events |= self.journal.get(key, partial(self._run, batch, limit_s, trace, seed))
        return events

    def sift(self, first: Events) -> tuple[dict[str, str], Events]:
        """Why each untrusted test is left out, and the traced run of each other."""
        left_out = {
            test: causes.of_status(event["status"], _error(event.get("failure")))
            for test, event in first.items()
            if event["status"] != "passed"
        }
        kept = [test for test in first if test not in left_out]
        traced: Events = {}
        limit_s = max(TRACED_CPU_S, 20 * self.limit_s)

        def alone(test: str) -> Events:
            """It shows whether it leans on another, and no cache hides what it covers."""
            if (key := f"alone {test}") not in self.journal:
                self.progress.show("measuring coverage", len(traced) / len(kept))
            return dict(self.journal.get(key, lambda: self._run([test], limit_s, True)))

        threads = ThreadPoolExecutor(self.pool.size if len(kept) > 100 else 1)
        try:
            for events in threads.map(alone, kept):
                traced |= events
        finally:
            threads.shutdown(cancel_futures=True)
        for test in kept:
            if traced[test]["status"] != "passed":
                left_out[test] = causes.NOT_ALONE
            elif min(first[test]["wall_s"], traced[test]["wall_s"]) > WALL_FACTOR * self.limit_s:
                left_out[test] = causes.SLOW
        kept = [test for test in kept if test not in left_out]
        start_s = SERVICE_START_S * len(self.pool.site.setup.services)
        for seed in range(1, 1 + causes.repeats(sum(first[test]["wall_s"] for test in kept) + start_s)):
            again = self.in_batches(f"seed {seed}", kept, limit_s, seed=seed)
            left_out |= {test: causes.FLAKY for test in kept if again[test]["status"] != "passed"}
        return left_out, traced

    def _run(self, tests: Sequence[str], limit_s: float, trace: bool = False, seed: int = 0) -> Events:
        """Run them all, in a new child after each hang or crash."""
        site, events = self.pool.site, Events()
        while remaining := [(test, limit_s, trace) for test in tests if test not in events]:
            extra = {
                "files": files_of(tests),
                "imported": [],
                "changed": [],
                "ignored": list(self.survey["errors"]),
            }
            job = Job(remaining, memory_mb(self.quick), PATIENT_CPU_S, seed=seed, extra=extra)
            ended = execute(
                self.pool, "warm" if site.setup.services else "hot", Workspace(site.base), job
            ).tests
            events.update(ended or {remaining[0][0]: {"status": "missing"}})
        return events


def _with_tests(survey: Mapping[str, Any], site: Site) -> Mapping[str, Any]:
    if survey["tests"]:
        return survey
    errors = list(survey["errors"].values())
    if site.setup.tests and (not errors or errors[0]["type"] == "UsageError"):
        said = survey["stderr"].strip().splitlines()
        raise InputError(
            f"With --tests {shlex.join(site.setup.tests)}, pytest finds no test in {site.base.origin}. "
            f"{next((line + '. ' for line in said if 'error' in line.lower()), '')}"
            "Give paths and options that it takes."
        )
    if not errors:
        raise InputError(
            f"{site.base.origin} has no tests that pytest can find. Tests decide whether a change is right: "
            "add some, in files named test_*.py. For another language, give --test-command."
        )
    facts = next(iter(survey["errors"].values()))
    cause = import_failure_text(facts) + ("" if facts["frames"] else f"\n{survey['stderr']}")
    raise MissingModules(site, cause.strip())


def _error(facts: Mapping[str, Any] | None) -> str:
    return f"{facts['type']}: {facts['message']}" if facts else ""


def _measured(plain: Mapping[str, Any], traced: Mapping[str, Any]) -> Measured:
    complete = "cpu_s" in traced and traced["status"] == plain["status"]
    return Measured(
        status=plain["status"],
        cpu_s=plain.get("cpu_s", 0.0),
        wall_s=plain.get("wall_s", 0.0),
        traced_s=traced.get("cpu_s"),
        lines=traced.get("lines", {}),
        opaque=not complete or traced["spawned"],
    )
