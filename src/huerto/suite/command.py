"""The tests of any language: a command that writes JUnit XML. Every run is the whole command."""

from __future__ import annotations

import secrets
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from huerto.errors import InputError
from huerto.progress import Progress
from huerto.sandbox import Container, Limits, Workspace, on_disk
from huerto.sandbox.container import left_file
from huerto.suite import causes
from huerto.suite.journal import Journal
from huerto.suite.junit import read_junit
from huerto.suite.layout import looks_like_any_test_file, named_in
from huerto.suite.memo import Memo
from huerto.suite.pool import code_version
from huerto.suite.report import MISSING, Check, Outcome, Report
from huerto.suite.site import Site

REPORT = "{junit}"
_FREEZE_ASSERT = (
    "--import=data:text/javascript,"
    "['assert','assert/strict'].map((name)=>Object.freeze(process.getBuiltinModule(name)))"
)
_FIRST_RUN_S = 3600.0
_LEAST_LIMIT_S = 10.0
_LIMIT_FACTOR = 10
_MEMORY_MB = 8192


class CommandSuite:
    """Has the methods of `Suite` that need no coverage."""

    def __init__(self, site: Site, quick: bool, progress: Progress) -> None:
        self.site, self.base = site, site.base
        node_options = site.environment(site.base.origin).get("NODE_OPTIONS", "")
        self._env = {} if site.setup.image else {"NODE_OPTIONS": f"{node_options} {_FREEZE_ASSERT}"}
        self._named = named_in(site.setup.test_command)
        self._reports: Memo[tuple[Report, int]] = Memo(512, keep=lambda ran: not ran[0].timed_out)
        installed = [
            (str(path), path.stat().st_mtime_ns)
            for path in (*site.base.dependencies, *site.interpreter.sites)
        ]
        journal = Journal(site.base.digest, site.setup, site.sandbox.name, installed, code_version())
        progress.show("running the tests", 0)
        runs = [journal.get("0", self._measure)]
        self._limit_s = _LEAST_LIMIT_S + _LIMIT_FACTOR * runs[0]["seconds"]
        repeats = causes.repeats(runs[0]["seconds"]) if quick else 0
        if f"{repeats}" not in journal:
            causes.tell_estimate(
                progress, self.base.origin, len(runs[0]["tests"]), repeats * runs[0]["seconds"]
            )
        runs += [journal.get(f"{number + 1}", self._measure) for number in range(repeats)]
        self._exit_codes = {0, *(run["exit_code"] for run in runs)}
        statuses = {t: {run["tests"].get(t, {}).get("status") for run in runs} for t in runs[0]["tests"]}
        self.left_out = {
            test: causes.FLAKY
            if len(found) > 1
            else causes.of_status(next(iter(found)), runs[0]["tests"][test]["output"])
            for test, found in statuses.items()
            if found != {"passed"} and (quick or found == {"skipped"})
        }
        self.tests = tuple(test for test in statuses if test not in self.left_out)

    def close(self) -> None:
        """It keeps no process."""

    rest = close

    def is_test_file(self, path: str) -> bool:
        """A script that the command names is one too."""
        return looks_like_any_test_file(path) or path in self._named

    def affected(self, workspace: Workspace) -> tuple[str, ...]:
        return self.tests if workspace.overlay else ()

    def run(
        self, workspace: Workspace, tests: Sequence[str], *, fail_fast: bool = False, attempt: int = 0
    ) -> Report:
        whole = self._whole(workspace, attempt)
        return replace(whole, outcomes={test: whole.outcomes.get(test, MISSING) for test in tests})

    def check(self, workspace: Workspace, *, first: Sequence[str] = (), locate: bool) -> Check:
        whole = self._whole(workspace, 0)
        order = (test for test in dict.fromkeys([*first, *whole.outcomes]) if test not in self.left_out)
        return Check(replace(whole, outcomes={test: whole.outcomes.get(test, MISSING) for test in order}))

    def tricks(self, workspace: Workspace, reference: Workspace, tests: Sequence[str]) -> list[str]:
        """Nothing can be watched inside another runner."""
        return []

    def _whole(self, workspace: Workspace, attempt: int) -> Report:
        key = (workspace.digest, attempt)
        report, exit_code = self._reports.get(key, lambda: self._execute(workspace, self._limit_s))
        if exit_code not in self._exit_codes and report.ok:
            return replace(
                report, broken=f"E the tests' report shows no failure, but their status is {exit_code}"
            )
        return report

    def _measure(self) -> dict[str, Any]:
        started = time.monotonic()
        report, exit_code = self._execute(Workspace(self.base), _FIRST_RUN_S)
        if not report.outcomes and not self.site.setup.image:  # there, a task may bring the only tests
            raise InputError(
                f"`{self.site.setup.test_command}` reports no test in {self.base.origin}. {report.broken}\n"
                f"The test command must work with no network, and write JUnit XML to {REPORT}."
            )
        tests = {test: asdict(outcome) for test, outcome in report.outcomes.items()}
        return {"tests": tests, "exit_code": exit_code, "seconds": time.monotonic() - started}

    def _execute(self, workspace: Workspace, limit_s: float) -> tuple[Report, int]:
        name = f".junit-{secrets.token_hex(8)}.xml"  # so that no patch can hold one already
        with on_disk(workspace) as folder:
            sandbox = self.site.sandbox
            root = sandbox.workdir if isinstance(sandbox, Container) else str(folder.path)
            command = self.site.setup.test_command.replace(REPORT, f"{root}/{name}")
            done = self.site.run_at(folder.path, command, Limits(limit_s, _MEMORY_MB), env=self._env)
            documents = [data for path in _files_at(folder.path / name) if (data := left_file(path))]
            rewritten = [p for p in folder.capture(workspace).differing(workspace) if p in self.base.entries]
        outcomes: dict[str, Outcome] = {}
        broken = ""
        try:
            outcomes = read_junit(documents, root, workspace.exists)
        except ValueError as error:
            broken = f"E the tests' report is not XML: {error}"
        if not (outcomes or broken or done.timed_out):
            broken = f"E no test was reported:\n{done.output.strip()[-600:].replace(name, REPORT)}"
        if test := next((path for path in rewritten if self.is_test_file(path)), None):
            broken = f"E the run changed {test}"
        return Report(outcomes, done.timed_out, broken), done.exit_code


def _files_at(path: Path) -> list[Path]:
    """Some runners write a folder of reports."""
    return sorted(path.glob("*.xml")) if path.is_dir() and not path.is_symlink() else [path]
