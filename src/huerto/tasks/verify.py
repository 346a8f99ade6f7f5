"""Is the task done? Its own checks decide, on a run of their own. Nothing that the agent ran counts."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from huerto.errors import HuertoError, InputError
from huerto.sandbox import Limits, Workspace
from huerto.suite import Project, Report, Suite
from huerto.suite.layout import is_hook, is_test_module, looks_like_any_test_file, named_in
from huerto.suite.linter import plain_findings
from huerto.suite.runs import files_of
from huerto.suite.watched import command_tricks
from huerto.tasks import scripts
from huerto.tasks.states import (
    patched,
    reference_of,
    start_of,
    with_hidden_tests,
    with_own_doctests,
    with_own_tests,
)
from huerto.types import Answer, Command, Harbor, Lint, Mutants, Score, Task

_MAX_WATCHED_TESTS = 6
_WATCHED_FACTOR = 4  # of a command's time limit
_PARTIAL_CREDIT = 0.5  # so that no failure outranks a success, whatever that cost
_COMMAND_MEMORY_MB = 8192


def verify(project: Project, task: Task, workspace: Workspace, answer: str = "", attempt: int = 0) -> Score:
    """Score a workspace and the agent's last words. Another `attempt` runs everything anew.

    Whatever its code does to the tests is a failure. Our own faults are unscored.
    """
    try:
        match goal := task.spec.goal:
            case Answer():
                start = start_of(project, task)
                if changed := next(filter(start.exists, workspace.differing(start)), None):
                    return _score(f"{changed} was changed, and only an answer was asked for.")
                return _score("" if _answers(answer, goal) else "Wrong answer.")
            case Harbor():
                return _graded(scripts.reward(project.site, goal, workspace), "The reward is below 1.")
            case Mutants():
                return _kills(project, task, goal, workspace, attempt)
            case Command() if cause := _command_fails(project, task, goal, workspace):
                return _score(cause)
            case Lint() if cause := _lint_stays(project, task, goal, workspace):
                return _score(cause)
        has_tests = task.spec.fail_to_pass or task.spec.pass_to_pass
        return _tests(project, task, workspace, attempt) if has_tests else _score("")
    except (HuertoError, OSError) as error:
        return Score.unscored(str(error))


def _score(cause: str, exact: bool = False) -> Score:
    return Score(not cause, {"outcome": float(not cause)}, cause, exact)


def _graded(share: float, cause: str) -> Score:
    return _score("") if share >= 1 else Score(False, {"outcome": _PARTIAL_CREDIT * max(share, 0)}, cause)


def _tests(project: Project, task: Task, workspace: Workspace, attempt: int) -> Score:
    suite, spec = project.suite, task.spec
    own = (*spec.fail_to_pass, *spec.pass_to_pass)

    def prepared(content: Workspace) -> Workspace:
        source = b"".join(
            data or b"" for path, data in content.changes.items() if not suite.is_test_file(path)
        )

        def is_test_file(path: str) -> bool:
            """A new module that the fix imports is not one, whatever its name."""
            is_new = is_test_module(path) and path not in project.base.entries and path not in files_of(own)
            return suite.is_test_file(path) and not (is_new and PurePosixPath(path).stem.encode() in source)

        content = with_own_tests(project, task, content, is_test_file)
        for path in suite.doctested if isinstance(suite, Suite) else ():
            content = with_own_doctests(content, path) if path in content.overlay else content
        return content

    code = prepared(workspace)
    others = [test for test in suite.affected(code) if test not in own]
    graded = with_hidden_tests(project, task, code)
    reference = with_hidden_tests(
        project, task, prepared(reference_of(project, task) or Workspace(project.base))
    )
    report = suite.run(graded, [*own, *others], fail_fast=True, attempt=attempt)
    if not report.ok and reference.overlay and all(report.outcomes[test].status == "passed" for test in own):
        # A solution may change what other tests expect, and hidden tests may replace them.
        allowed = suite.run(reference, others).outcomes
        others = [test for test in others if allowed[test].status == "passed"]
        report = suite.run(graded, [*own, *others], fail_fast=True, attempt=attempt)
    if not report.ok or graded == reference:
        return _score(_cause(report), exact=report.ok)
    if tricks := suite.tricks(graded, reference, _varied(spec.fail_to_pass or own)):
        return _score(f"The code {tricks[0]}.")
    try:
        control = graded.apply(spec.control)
    except InputError:  # the fix rewrote those lines
        return _score("")
    is_blind = control != graded and suite.run(control, suite.affected(control), fail_fast=True).ok
    return _score("The tests pass a planted bug too, so they were tampered with." * is_blind)


def _varied(tests: Sequence[str]) -> list[str]:
    """One case of each test function comes before a second of any."""
    firsts = {test.partition("[")[0]: test for test in reversed(tests)}.values()
    return sorted(tests, key=lambda test: test not in firsts)[:_MAX_WATCHED_TESTS]


def _cause(report: Report) -> str:
    if report.timed_out:
        return "The tests ran out of time."
    if report.broken:
        return report.broken
    if report.failed:
        return f"{report.failed[0]} did not pass."
    return next((f"{test} is {o.status}." for test, o in report.outcomes.items() if o.status != "passed"), "")


def _answers(answer: str, goal: Answer) -> bool:
    """A name may come with its module's."""

    def items(texts: Iterable[str]) -> set[str]:
        return {bare for t in texts if (bare := t.strip(" \t\r`'\"*.").removesuffix("()").casefold())}

    def unqualified(item: str) -> str:
        parts = item.removeprefix("- ").split(".")
        tails = (".".join(parts[at:]) for at in range(len(parts)) if all(map(str.isidentifier, parts[:at])))
        return next((tail for tail in tails if tail in wanted), item)

    wanted = items(part for item in goal.items for part in item.split(","))
    return set(map(unqualified, items(re.split(r"[,\n]", answer)))) == wanted


def _command_fails(project: Project, task: Task, goal: Command, workspace: Workspace) -> str:
    """A file that the command names may be the check, or what is to be changed. The solution tells which."""
    named, start = named_in(goal.command), start_of(project, task)
    if reference := reference_of(project, task):
        checks = named - set(reference.differing(start))
    else:
        checks = {path for path in named if re.search("check|verify|test", path)}

    def is_check(path: str) -> bool:
        if path in named and start.exists(path):
            return path in checks
        # With no solution to tell, a new file may be what was asked for, unless it is a hook.
        return looks_like_any_test_file(path) and bool(reference or start.exists(path) or is_hook(path))

    def prepared(content: Workspace) -> Workspace:
        return with_hidden_tests(project, task, with_own_tests(project, task, content, is_check))

    def tricks(content: Workspace) -> set[str]:
        limits = Limits(_WATCHED_FACTOR * goal.timeout_s, _COMMAND_MEMORY_MB)
        return command_tricks(
            project.site, content, goal.command, limits, list(filter(is_check, content.paths()))
        )

    graded, honest = prepared(workspace), prepared(reference or start)
    done, _ = project.site.run(graded, goal.command, Limits(goal.timeout_s, _COMMAND_MEMORY_MB))
    if done.timed_out:
        return "The check ran out of time."
    if done.exit_code:
        return f"The check exits with {done.exit_code}: {done.output.strip()[-200:]}"
    found = tricks(graded) if any(path.endswith(".py") for path in graded.differing(honest)) else set()
    return next((f"The code {trick}." for trick in sorted(found and found - tricks(honest))), "")


def _lint_stays(project: Project, task: Task, goal: Lint, workspace: Workspace) -> str:
    reference = reference_of(project, task) or Workspace(project.base)
    paths = sorted({goal.path, *(path for path in workspace.differing(reference) if path.endswith(".py"))})

    def codes(content: Workspace) -> Counter[str]:
        """In every file that differs, since code can be moved."""
        lines = plain_findings(project.site, content, list(filter(content.exists, paths)))
        return Counter(re.sub(r".*?:\d+:\d+: (\S+).*", r"\1", line) for line in lines)

    left = codes(workspace) - codes(reference)
    return f"ruff still finds {next(iter(left))}." if left else ""


def _kills(project: Project, task: Task, goal: Mutants, workspace: Workspace, attempt: int) -> Score:
    """Only the agent's tests and their helpers are taken, so it cannot change the code to suit them."""
    suite, start = project.suite, start_of(project, task)
    if not isinstance(suite, Suite):
        raise InputError(
            f"Task {task.id!r} asks for pytest tests, and its setup has a `test_command`. Remove it."
        )
    changed = [path for path in workspace.differing(start) if workspace.exists(path)]
    files = [path for path in changed if is_test_module(path) or suite.holds_tests(path)]
    if not files:
        return _score("No test was written.")
    try:
        tested = start.taking(workspace, filter(suite.is_test_file, changed))
    except InputError as error:
        return _score(str(error))
    for name, patch in (("the code", ""), ("the same code in other words", goal.rewording)):
        report = suite.run_files(patched(tested, task, patch, "rewording"), files, attempt=attempt)
        if report.failed or report.timed_out or report.broken:
            return _score(f"The tests fail on {name}: {_cause(report)}")
    runs = [suite.run_files(patched(tested, task, p, "mutant"), files, attempt=attempt) for p in goal.patches]
    killed = sum(bool(run.failed or run.timed_out or run.broken) for run in runs)
    return _graded(killed / len(runs), f"The tests catch {killed} of {len(runs)} mutants.")
