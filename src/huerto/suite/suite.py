"""A repository's tests, ready to run on any workspace."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from huerto.progress import Progress
from huerto.sandbox import Sandbox, Workspace, open_sandbox
from huerto.suite import causes
from huerto.suite.baseline import PATIENT_CPU_S, load_baseline, memory_mb
from huerto.suite.layout import looks_like_test_file
from huerto.suite.memo import Memo
from huerto.suite.output import failure_text
from huerto.suite.pool import Pool
from huerto.suite.reach import Reach, find_reach
from huerto.suite.report import MISSING, PASSED, Check, Outcome, Report, Suspect
from huerto.suite.runs import Job, Run, execute, files_of
from huerto.suite.site import Site
from huerto.suite.suspects import rank
from huerto.types import Setup

QUICK_IMPORT_S = 1.0
FLOOR_FACTOR = 4  # of the most that a quick test may take on the base
LIMIT_FACTOR = 10  # of what the test took
WATCHED_FACTOR = 20  # of its limit


class Suite:
    """pytest's tests. `quick` leaves out the failing, flaky and slow. Safe to call from several threads."""

    def __init__(self, site: Site, quick: bool, progress: Progress) -> None:
        self.site, self.base = site, site.base
        self._pool = Pool(site)
        try:
            self._baseline = load_baseline(self._pool, quick, progress)
        except BaseException:
            self._pool.close()
            raise
        self.tests = tuple(self._baseline.tests)
        self.left_out = self._baseline.left_out
        self.doctested = self._baseline.doctested
        self._quick = quick
        self._test_files = frozenset(self._baseline.test_files)
        self._reaches: Memo[Reach] = Memo(256)
        self._reports: Memo[Report] = Memo(2048, keep=lambda report: not report.timed_out)
        self._checks: Memo[Check] = Memo(1024, keep=lambda check: not check.report.timed_out)
        self._watched: Memo[tuple[Run, bool]] = Memo(512, keep=lambda ran: not ran[0].timed_out)

    @classmethod
    def open(
        cls,
        repo: Path,
        *,
        python: str | Path | None = None,
        sandbox: Sandbox | None = None,
        quick: bool = True,
        setup: Setup | None = None,
    ) -> Self:
        """Snapshot a repository and measure its tests."""
        return cls(
            Site.open(Path(repo), setup or Setup(), python, sandbox or open_sandbox()), quick, Progress()
        )

    def rest(self) -> None:
        self._pool.rest()

    def close(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def is_test_file(self, path: str) -> bool:
        """Whether the file is a test, or configures or hooks into the test run."""
        return path in self._test_files or looks_like_test_file(path)

    def holds_tests(self, path: str) -> bool:
        return path in self._test_files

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
        self,
        workspace: Workspace,
        tests: Sequence[str],
        *,
        fail_fast: bool = False,
        trace: bool = False,
        attempt: int = 0,
    ) -> Report:
        """Run these tests in this order. Another `attempt` is a new run, with another seed for `random`."""
        asked = tuple(dict.fromkeys(tests))
        job = replace(self._job(asked, fail_fast, trace), seed=attempt)
        key = (workspace.digest, asked, fail_fast, trace, attempt)
        return self._reports.get(key, lambda: self._run(workspace, job))

    def run_files(self, workspace: Workspace, files: Sequence[str], *, attempt: int = 0) -> Report:
        """Run whatever tests these files hold in the workspace, but for those that were left out."""
        extra = {"files": list(files), "known": list(self.left_out), "unknown": self._allowance("", False)}
        job = replace(self._job((), True, False), seed=attempt, extra=extra)
        return self._reports.get((workspace.digest, *files, attempt), lambda: self._run(workspace, job))

    def tricks(self, workspace: Workspace, reference: Workspace, tests: Sequence[str]) -> list[str]:
        """What the workspace's code does to pass these tests, and the reference's has no need of."""
        limits = [(test, WATCHED_FACTOR * self._allowance(test, False)[0], False) for test in tests]
        job = replace(self._job(tests, False, False), tests=limits, guard=True)

        def watch(content: Workspace, hot: bool) -> tuple[set[str], bool]:
            key = (content.digest, tuple(tests), hot)
            run, was_hot = self._watched.get(key, lambda: self._execute(content, job, hot))
            failed = [test for test in tests if run.tests.get(test, {}).get("status") != "passed"]
            return {*run.tricks, *(f"passes {test} only unwatched" for test in failed)}, was_hot

        found, hot = watch(workspace, True)
        return sorted(found and found - watch(reference, hot)[0])

    def check(self, workspace: Workspace, *, first: Sequence[str] = (), locate: bool) -> Check:
        """The whole suite's result, running only the tests whose result can differ from the baseline's."""
        key = (workspace.digest, tuple(first), locate)
        return self._checks.get(key, lambda: self._check(workspace, first, locate))

    def _reach(self, workspace: Workspace) -> Reach:
        same_syntax = self.site.interpreter.version.startswith("{}.{}.".format(*sys.version_info))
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
        extra = {"files": [], "known": [*self.tests, *self.left_out], "unknown": self._allowance("", locate)}
        ran = self._run(
            workspace, replace(self._job(asked, not locate, locate), extra=extra if discover else {})
        )

        outcomes = dict.fromkeys(first, MISSING)
        outcomes |= {test: PASSED for test in self.tests if known[test].status == "passed"}
        outcomes |= ran.outcomes
        order = dict.fromkeys([*first, *self.tests, *outcomes])
        whole = {t: outcomes[t] for t in order if t in outcomes and not self._excused(t, outcomes[t], first)}
        if not (ran.failed or ran.timed_out or ran.broken):  # one that is not there has been taken out
            whole = {
                t: o
                for t, o in whole.items()
                if o != MISSING or t.partition("::")[0] not in workspace.overlay
            }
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

    def _job(self, tests: Sequence[str], fail_fast: bool, trace: bool) -> Job:
        known = self._baseline.tests
        return Job(
            tests=[(test, *self._allowance(test, trace)) for test in tests],
            memory_mb=memory_mb(self._quick),
            import_s=(QUICK_IMPORT_S if self._quick else PATIENT_CPU_S) + 3 * self._baseline.import_s,
            wait_s=max((known[test].wall_s for test in tests if test in known), default=0.0),
            fail_fast=fail_fast,
        )

    def _run(self, workspace: Workspace, job: Job) -> Report:
        """A job with `extra` also runs tests that it does not name."""
        outcomes = {test: MISSING for test, _, _ in job.tests}
        broken = self._reach(workspace).broken
        if broken or not (outcomes or job.extra):
            return Report(outcomes, broken=broken)
        run, _ = self._execute(workspace, job, hot=not job.extra)
        outcomes |= {test: self._outcome(event, workspace) for test, event in run.tests.items()}
        return Report(outcomes, run.timed_out, run.broken)

    def _execute(self, workspace: Workspace, job: Job, hot: bool) -> tuple[Run, bool]:
        """Also returns whether the hot tier did it."""
        reach, tests = self._reach(workspace), [test for test, _, _ in job.tests]
        # A connection made at import would not outlive the services' reset.
        if (
            hot
            and not (reach.everything or self.site.setup.services)
            and self._baseline.tests.keys() >= {*tests}
        ):
            edits = [edit.request(path) for path, edit in reach.edits.items()]
            run = execute(self._pool, "hot", workspace, replace(job, extra={"edits": edits}))
            if not run.needs_import:
                return run, True
        files = job.extra.get("files", files_of(tests))
        imported = self._baseline.called_at_import
        extra = {
            "files": files,
            "imported": [
                path for path in imported if not files or path in files or not self.is_test_file(path)
            ],
            "changed": list(workspace.overlay),
            "ignored": [file for file in self._baseline.uncollected if self._quick and file not in files],
            **job.extra,
        }
        return execute(self._pool, "warm", workspace, replace(job, extra=extra)), False

    def _allowance(self, test: str, trace: bool) -> tuple[float, bool]:
        """A test's limit in CPU seconds, and whether to trace it."""
        floor_s = FLOOR_FACTOR * self.site.setup.max_test_s if self._quick else PATIENT_CPU_S / 6
        known = self._baseline.tests.get(test)
        if known is None:  # a task from elsewhere may name a test that is too slow for the baseline
            return PATIENT_CPU_S if self.left_out.get(test) == causes.SLOW else floor_s * 6, trace
        if trace and known.traced_s is not None:
            return max(floor_s, LIMIT_FACTOR * known.traced_s), True
        return max(floor_s, LIMIT_FACTOR * known.cpu_s), False

    def _outcome(self, event: Mapping[str, Any], workspace: Workspace) -> Outcome:
        lines = {path: tuple(lines) for path, lines in event["lines"].items() if not self.is_test_file(path)}
        facts = event["failure"]
        if not facts:
            return Outcome(event["status"], lines=lines)
        frames = tuple((path, line) for path, line in facts["frames"])
        return Outcome(event["status"], failure_text(facts, workspace, self.is_test_file), lines, frames)
