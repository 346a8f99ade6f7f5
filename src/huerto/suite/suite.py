"""A repository's tests, ready to run on any workspace."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from huerto.errors import InputError
from huerto.sandbox import Base, Interpreter, Sandbox, Workspace, open_sandbox
from huerto.suite.baseline import PATIENT_CPU_S, Baseline, load_baseline, memory_mb
from huerto.suite.layout import looks_like_test_file
from huerto.suite.memo import Memo
from huerto.suite.output import failure_text
from huerto.suite.pool import Pool
from huerto.suite.reach import Reach, find_reach
from huerto.suite.report import Check, Outcome, Report, Suspect
from huerto.suite.runs import Job, Run, execute
from huerto.suite.suspects import rank

QUICK_LIMIT_S = 0.4
LIMIT_FACTOR = 10
PASSED, MISSING = Outcome("passed"), Outcome("missing")


class Suite:
    """Make one with `Suite.open`. Every method is safe to call from several threads."""

    def __init__(
        self,
        base: Base,
        interpreter: Interpreter,
        sandbox: Sandbox,
        pool: Pool,
        baseline: Baseline,
        quick: bool,
    ) -> None:
        self.base = base
        self.interpreter = interpreter
        self.sandbox = sandbox
        self.tests = tuple(baseline.tests)
        self.left_out = baseline.left_out
        self._pool = pool
        self._baseline = baseline
        self._quick = quick
        self._test_files = frozenset(baseline.test_files)
        self._reaches: Memo[Reach] = Memo(256)
        self._reports: Memo[Report] = Memo(2048, keep=lambda report: not report.timed_out)
        self._checks: Memo[Check] = Memo(1024, keep=lambda check: not check.report.timed_out)

    @classmethod
    def open(
        cls,
        repo: Path,
        *,
        python: str | Path | None = None,
        sandbox: Sandbox | None = None,
        quick: bool = True,
    ) -> Self:
        """Snapshot a repository and measure its tests. `quick` leaves out the failing, flaky and slow."""
        repo = Path(repo)
        if not repo.is_dir():
            raise InputError(f"{repo} is not a folder. Name the root of a Python repository that has tests.")
        interpreter = Interpreter.find(repo, python)
        sandbox = sandbox or open_sandbox()
        base = Base.snapshot(repo)
        pool = Pool(base, interpreter, sandbox)
        try:
            return cls(base, interpreter, sandbox, pool, load_baseline(pool, base, interpreter, quick), quick)
        except BaseException:
            pool.close()
            raise

    def close(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def is_test_file(self, path: str) -> bool:
        """Whether the file is a test, or configures or hooks into the test run."""
        return path in self._test_files or looks_like_test_file(path)

    def covering(self, path: str, lines: Iterable[int]) -> tuple[str, ...]:
        """The tests that run any of these lines of the base."""
        by_line = self._baseline.by_line.get(path, {})
        found = {test for line in lines for test in by_line.get(line, ())}
        return tuple(test for test in self.tests if test in found)

    def cpu_s(self, tests: Iterable[str]) -> float:
        """What these tests took on the base."""
        return sum(self._baseline.tests[test].cpu_s for test in tests)

    def affected(self, workspace: Workspace) -> tuple[str, ...]:
        """The tests that the workspace's changes can reach."""
        reach = self._reach(workspace)
        if reach.everything:
            return self.tests
        edited = bool(reach.edits)
        tests = self._baseline.tests.items()
        return tuple(test for test, known in tests if test in reach.covering or (edited and known.opaque))

    def run(
        self, workspace: Workspace, tests: Sequence[str], *, fail_fast: bool = False, trace: bool = False
    ) -> Report:
        """Run these tests in this order."""
        asked = tuple(dict.fromkeys(tests))
        key = (workspace.digest, asked, fail_fast, trace)
        return self._reports.get(key, lambda: self._run(workspace, asked, fail_fast, trace, discover=False))

    def check(self, workspace: Workspace, *, first: Sequence[str] = (), locate: bool) -> Check:
        """The whole suite's result, running only the tests whose result can differ from the baseline's."""
        key = (workspace.digest, tuple(first), locate)
        return self._checks.get(key, lambda: self._check(workspace, first, locate))

    def _reach(self, workspace: Workspace) -> Reach:
        same_syntax = self.interpreter.version.startswith("{}.{}.".format(*sys.version_info))
        return self._reaches.get(
            workspace.digest, lambda: find_reach(workspace, self._baseline, self.is_test_file, same_syntax)
        )

    def _check(self, workspace: Workspace, first: Sequence[str], locate: bool) -> Check:
        reach, known = self._reach(workspace), self._baseline.tests
        discover = reach.everything or bool(self._baseline.uncollected and not self._quick)
        affected = set(self.tests if discover else self.affected(workspace))
        due = [test for test in self.tests if test in affected or known[test].status in ("failed", "missing")]
        if discover and not locate:
            due.sort(key=lambda test: test not in reach.covering)
        asked = tuple(dict.fromkeys([*first, *due]))
        ran = self._run(workspace, asked, not locate, locate, discover=discover)

        outcomes = dict.fromkeys(first, MISSING)
        outcomes |= {test: PASSED for test in self.tests if known[test].status == "passed"}
        outcomes |= ran.outcomes
        order = dict.fromkeys([*first, *self.tests, *outcomes])
        whole = {t: outcomes[t] for t in order if t in outcomes and not self._excused(t, outcomes[t], first)}
        return Check(replace(ran, outcomes=whole), self._suspects(reach, ran) if locate else ())

    def _excused(self, test: str, outcome: Outcome, required: Sequence[str]) -> bool:
        """A skip counts against a workspace only if the test ran on the base, or was asked for."""
        if outcome.status != "skipped" or test in required:
            return False
        return test not in self._baseline.tests or self._baseline.tests[test].status == "skipped"

    def _suspects(self, reach: Reach, ran: Report) -> tuple[Suspect, ...]:
        if not ran.failed:
            return ()
        passed = [outcome.lines for outcome in ran.outcomes.values() if outcome.status == "passed"]
        fresh = Counter((path, line) for lines in passed for path in lines for line in lines[path])
        # After a hang or a crash the rest of a whole run is unknown, so the baseline may not speak for it.
        finished = not (ran.timed_out or ran.broken)
        known = self._baseline.tests
        spared = {t for t in self.tests if finished and t not in ran.outcomes and known[t].status == "passed"}

        def passes(path: str, line: int) -> int:
            covering = self._baseline.by_line.get(path, {}).get(reach.base_line(path, line) or -1, ())
            return (fresh[path, line] + len(spared.intersection(covering))) if finished else 0

        return rank({test: ran.outcomes[test] for test in ran.failed}, passes, reach.functions, reach.source)

    def _run(
        self, workspace: Workspace, tests: Sequence[str], fail_fast: bool, trace: bool, *, discover: bool
    ) -> Report:
        reach = self._reach(workspace)
        if reach.broken or not (tests or discover):
            return Report(dict.fromkeys(tests, MISSING), broken=reach.broken)
        known = self._baseline.tests
        job = Job(
            tests=[(test, *self._allowance(test, trace)) for test in tests],
            memory_mb=memory_mb(self._quick),
            import_s=(1.0 if self._quick else PATIENT_CPU_S) + 3 * self._baseline.import_s,
            wait_s=max((known[test].wall_s for test in tests if test in known), default=0.0),
            fail_fast=fail_fast,
        )
        run: Run | None = None
        if not (reach.everything or discover) and all(test in known for test in tests):
            edits = [edit.request(path) for path, edit in reach.edits.items()]
            run = execute(self._pool, "hot", workspace, replace(job, extra={"edits": edits}))
        if run is None or run.needs_import:
            extra = self._import_request(workspace, tests, trace, discover)
            run = execute(self._pool, "warm", workspace, replace(job, extra=extra))
        outcomes = dict.fromkeys(tests, MISSING)
        outcomes |= {test: self._outcome(event, workspace) for test, event in run.tests.items()}
        return Report(outcomes, run.timed_out, run.broken)

    def _allowance(self, test: str, trace: bool) -> tuple[float, bool]:
        """A test's limit in CPU seconds, and whether to trace it."""
        floor_s = QUICK_LIMIT_S if self._quick else PATIENT_CPU_S / 6
        known = self._baseline.tests.get(test)
        if known is None:
            return floor_s * 6, trace
        if trace and known.traced_s is not None:
            return max(floor_s, LIMIT_FACTOR * known.traced_s), True
        return max(floor_s, LIMIT_FACTOR * known.cpu_s), False

    def _import_request(
        self, workspace: Workspace, tests: Sequence[str], trace: bool, discover: bool
    ) -> dict[str, Any]:
        files = [] if discover else sorted({test.partition("::")[0] for test in tests})
        imported = self._baseline.called_at_import
        return {
            "files": files,
            "imported": [
                path for path in imported if discover or path in files or not self.is_test_file(path)
            ],
            "changed": list(workspace.changes),
            "ignored": self._baseline.uncollected if self._quick else [],
            "known": [*self.tests, *self.left_out] if discover else None,
            "unknown": self._allowance("", trace),
        }

    def _outcome(self, event: Mapping[str, Any], workspace: Workspace) -> Outcome:
        lines = {path: tuple(lines) for path, lines in event["lines"].items() if not self.is_test_file(path)}
        facts = event["failure"]
        if not facts:
            return Outcome(event["status"], lines=lines)
        frames = tuple((path, line) for path, line in facts["frames"])
        return Outcome(event["status"], failure_text(facts, workspace, self.is_test_file), lines, frames)
