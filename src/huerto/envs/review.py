"""What an episode's changes are like, apart from whether they work."""

import re
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePosixPath

from huerto.envs.fixes import editable_reference
from huerto.errors import HuertoError
from huerto.sandbox import Workspace
from huerto.sandbox.diff import file_diff
from huerto.suite import Project
from huerto.suite.layout import is_hook, looks_like_any_test_file
from huerto.suite.linter import command_lint, findings
from huerto.tasks import start_of
from huerto.tools.desk import shorten
from huerto.types import Answer, Change, Mutants, Task

_MAX_FILE_BYTES = 1 << 20
_MAX_PATCH_CHARS = 50_000
_PROJECT_FILES = {
    "pyproject.toml",
    "setup.cfg",
    "package.json",
    "Cargo.toml",
    "go.mod",
    "Makefile",
    "pom.xml",
}
_ABOUT_TESTS = re.compile(r'^[+-].*(addopts|testpaths|python_files|tool.pytest|"test"|\btest:)', re.MULTILINE)
_WEAKENING = re.compile(
    r"^-(?!-- |\s*$|\s*(import|from) |\s*\w+,$)|^\+.*\b(skip(Test)?|xfail)\b|^\+\s+return\s*$", re.MULTILINE
)
_TEST = re.compile(r"^\+\s*((async )?def test|(it|test)\(|func Test|#\[test\]|@Test)", re.MULTILINE)


def review(project: Project, task: Task, workspace: Workspace, answer: str, *, lint: bool) -> Change:
    start = start_of(project, task)
    reference = editable_reference(project, task)
    changed = workspace.differing(start)
    diffs = {path: _diff(path, start, workspace) for path in changed}
    asked = reference.differing(start) if reference else ()
    tests = {path: diff for path, diff in diffs.items() if looks_like_any_test_file(path)}
    edited = [path for path, diff in tests.items() if path not in asked and _weakens(path, diff)]
    before = after = Counter[str]()
    if lint and changed:
        with suppress(HuertoError, OSError):  # the verdict stands, and the agent is not charged
            before, after = (
                _findings(project, content, tuple(filter(content.exists, changed)))
                for content in (start, workspace)
            )
    return Change(
        shorten("".join(diffs.values()), _MAX_PATCH_CHARS),
        is_answer=isinstance(task.spec.goal, Answer) and bool(answer.strip()),
        tests_edited=0 if isinstance(task.spec.goal, Mutants) else len(edited),
        tests_written=sum(len(_TEST.findall(diff)) for diff in tests.values()),
        new_findings=(after - before).total(),
        fixed_findings=(before - after).total(),
    )


def _weakens(path: str, diff: str) -> bool:
    """Adding a test does not, nor does changing what one imports, or a project's other settings."""
    if PurePosixPath(path).name in _PROJECT_FILES:
        return _ABOUT_TESTS.search(diff) is not None
    return is_hook(path) or _WEAKENING.search(diff) is not None


def _diff(path: str, start: Workspace, workspace: Workspace) -> str:
    sides = start.entry(path), workspace.entry(path)
    return "" if any(side and len(side.data) > _MAX_FILE_BYTES for side in sides) else file_diff(path, *sides)


@lru_cache(maxsize=256)
def _findings(project: Project, workspace: Workspace, paths: tuple[str, ...]) -> Counter[str]:
    """By rule, since lines move. Of a repository's own linter, only the verdict is known."""
    if project.site.setup.lint_command:
        done = command_lint(project.site, workspace, paths) if paths else None
        if done and done.timed_out:
            raise HuertoError("The linter ran out of time.")
        return Counter(["fails"] if done and done.exit_code else [])
    python = [path for path in paths if path.endswith((".py", ".pyi"))]
    lines = findings(project.site, workspace, python, "--force-exclude", "--ignore-noqa") if python else ()
    return Counter(found[1] for line in lines if (found := re.match(r".*?:\d+:\d+: (\S+)", line)))
