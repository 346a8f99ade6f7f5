"""Measures the unchanged repository once: which tests can be trusted, their cost, and their coverage."""

from __future__ import annotations

import hashlib
import json
import math
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from huerto.errors import InputError
from huerto.sandbox import Base, Interpreter, Workspace
from huerto.suite.layout import looks_like_test_file
from huerto.suite.output import import_failure_text
from huerto.suite.pool import Pool, code_version
from huerto.suite.report import Status
from huerto.suite.runs import Job, execute

QUICK_CPU_S = 0.1
QUICK_WALL_S = 1.0
PATIENT_CPU_S = 60.0
UNTRACED_CPU_S = 0.5  # tracing a slower test would cost more than always running it
TRACED_CPU_S = 10.0
Events = dict[str, Mapping[str, Any]]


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


def load_baseline(pool: Pool, base: Base, interpreter: Interpreter, quick: bool) -> Baseline:
    """From the cache, or measured now."""
    # Installing or removing a package changes the time of its folder.
    folders = (f for root in interpreter.readable for f in root.glob("python*/site-packages"))
    packages = [(str(folder), folder.stat().st_mtime_ns) for folder in sorted(folders)]
    # A test can pass in one sandbox and fail in another.
    runner = (str(interpreter.path), interpreter.version, packages, pool.sandbox.name, code_version())
    key = repr((base.digest, runner, quick))
    file = user_cache_path("huerto") / "baselines" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
    try:
        saved = json.loads(file.read_text())
    except (FileNotFoundError, ValueError):
        baseline = _measure(pool, base, interpreter, quick)
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as staging:
            staging.write(json.dumps(baseline, default=vars))
        Path(staging.name).replace(file)
        return baseline
    return Baseline(**{**saved, "tests": {test: Measured(**row) for test, row in saved["tests"].items()}})


def _measure(pool: Pool, base: Base, interpreter: Interpreter, quick: bool) -> Baseline:
    survey = pool.survey()
    _require_tests(survey, base, interpreter)
    test_files = {test.partition("::")[0] for test in {*survey["tests"]} - {*survey["doctests"]}}
    left_out = {}
    if quick:
        left_out = dict.fromkeys(survey["errors"], "cannot be imported")
        for test in survey["doctests"]:
            path = test.partition("::")[0]
            if not path.endswith(".py"):
                test_files.add(path)
            elif not (path in test_files or looks_like_test_file(path)):
                left_out[test] = "is in a source file, where a patch could rewrite it"
    candidates = [test for test in survey["tests"] if test not in left_out]

    def run(tests: Sequence[str], limit_s: float, trace: bool) -> Events:
        """Run them all, in a new child after each hang or crash."""
        events: Events = {}
        while remaining := [(test, limit_s, trace) for test in tests if test not in events]:
            job = Job(remaining, memory_mb(quick), import_s=TRACED_CPU_S)
            ended = execute(pool, "hot", Workspace(base), job).tests
            events.update(ended or {remaining[0][0]: {"status": "missing"}})
        return events

    first = run(candidates, QUICK_CPU_S if quick else PATIENT_CPU_S, False)
    if quick:
        left_out |= {test: cause for test in candidates if (cause := _objection(first[test]))}
        # Alone, a test shows whether it leans on another, and no cache hides what it covers.
        alone = [test for test in candidates if test not in left_out]
        with ThreadPoolExecutor(pool.size if len(alone) > 100 else 1) as threads:
            runs = threads.map(lambda test: run([test], TRACED_CPU_S, True), alone)
            second = {test: event for events in runs for test, event in events.items()}
        for test in alone:
            if second[test]["status"] != "passed":
                left_out[test] = "is flaky, or depends on other tests"
            elif min(first[test]["wall_s"], second[test]["wall_s"]) > QUICK_WALL_S:
                left_out[test] = "is slow"
    else:
        traceable = [test for test in candidates if first[test].get("cpu_s", math.inf) < UNTRACED_CPU_S]
        second = run(traceable, TRACED_CPU_S, True)
    tests = {
        test: _measured(first[test], second.get(test, {})) for test in candidates if test not in left_out
    }
    if not tests:
        test, cause = next(iter(left_out.items()))
        raise InputError(
            f"None of the tests of {base.origin} can be used: {test} {cause}, for one. "
            f"Training needs tests that pass reliably in under {QUICK_CPU_S} s each; fix or add some."
        )
    facts = survey["called"], survey["import_s"], survey["cold"]
    return Baseline(tests, left_out, list(survey["errors"]), sorted(test_files), *facts)


def _require_tests(survey: Mapping[str, Any], base: Base, interpreter: Interpreter) -> None:
    if survey["tests"]:
        return
    if not survey["errors"]:
        raise InputError(
            f"{base.origin} has no tests that pytest can find. Tests decide whether a change is right: "
            "add some, in files named test_*.py."
        )
    facts = next(iter(survey["errors"].values()))
    cause = import_failure_text(facts) + ("" if facts["frames"] else f"\n{survey['stderr']}")
    raise InputError(
        f"The tests of {base.origin} cannot be imported by {interpreter.path}:\n{cause.strip()}\n"
        "Install the repository's dependencies there, or name another interpreter with --python."
    )


def _objection(event: Mapping[str, Any]) -> str | None:
    if event["status"] == "failed":
        return "is slow" if event["failure"]["type"] == "Timeout" else "fails already"
    return None if event["status"] == "passed" else f"is {event['status']}"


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
