"""Real fixes from git history, each taken back out of today's code, where today's tests catch its bug."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from huerto.errors import InputError
from huerto.sandbox import Workspace
from huerto.sandbox.git import blobs, commit_id, git
from huerto.suite import Project
from huerto.tasks.kinds.foreign import CODE
from huerto.tasks.leaks import leak_in_text
from huerto.tasks.proof import Catch, caught, is_proved
from huerto.tasks.stock import Stock, tried
from huerto.tasks.targets import changed_clusters
from huerto.types import Task

MAX_COMMITS, MAX_FILES, MAX_PATCH_LINES = 2000, 3, 150
_A_FIX = re.compile(r"\b(fix|bug|crash|wrong|incorrect|correct|regress|repair|handle)", re.IGNORECASE)


@dataclass(frozen=True)
class Commit:
    project: Project
    id: str
    subject: str
    files: dict[str, list[str]]  # the blobs before and after, of each source file that it changed


def head(project: Project) -> str:
    """Empty if there is no history."""
    try:
        return commit_id(project.base.origin, project.site.setup.commit or "HEAD")
    except InputError:
        return ""


def history(stock: Stock) -> Iterator[Task]:
    commits = (commit for project in stock.projects for commit in _fixes(project))
    return tried(partial(_try, stock), commits)


def _fixes(project: Project) -> Iterator[Commit]:
    """Small commits that speak of a fix, or that came with a test. The newest first."""
    if not (newest := head(project)):
        return
    options = ("--no-merges", "--no-renames", "--no-abbrev", "--raw", "--relative", "--format=%x00%H %s")
    log = git(project.base.origin, "log", *options, f"--max-count={MAX_COMMITS}", newest, "--", ".")
    for record in log.decode(errors="replace").split("\0")[1:]:
        id, _, subject = record.partition("\n")[0].partition(" ")
        rows = {
            path: pair for *pair, path in re.findall(r"^:\d+ \d+ (\w+) (\w+) \w\t(.*)$", record, re.MULTILINE)
        }
        tests = [path for path in rows if project.suite.is_test_file(path)]
        files = {path: pair for path, pair in rows.items() if CODE.search(path) and path not in tests}
        is_here = all(path in project.base.entries and project.site.is_included(path) for path in files)
        if 0 < len(files) <= MAX_FILES and is_here and (tests or _A_FIX.search(subject)):
            yield Commit(project, id, subject, files)


def _try(stock: Stock, commit: Commit) -> Task | None:
    project = commit.project
    original = broken = Workspace(project.base)
    for path, pair in commit.files.items():
        before, after = blobs(project.base.origin, pair)
        if (
            before is None
            or after is None
            or (merged := _without(original.read(path), before, after)) is None
        ):
            return None
        broken = broken.write(path, merged)
    clusters = changed_clusters(original, broken)
    # A task that touched functions of two splits would teach a held-out one.
    if broken.diff(original).count("\n") > MAX_PATCH_LINES or len({*map(stock.split, clusters)}) != 1:
        return None
    catch = caught(project.suite, broken, project.suite.affected(broken))
    if not isinstance(catch, Catch):
        return None
    says_too_much = leak_in_text(commit.subject, broken, original)
    statement = catch.statement if says_too_much else f"{commit.subject}\n{catch.statement}"
    task = stock.task(project, clusters[0], "history", statement, catch.spec(project), f"revert:{commit.id}")
    return task if is_proved(project, task, start_failed=True) else None


def _without(now: bytes, before: bytes, after: bytes) -> bytes | None:
    """Today's file without a change. None if later changes conflict with taking it out."""
    with tempfile.TemporaryDirectory() as folder:
        for name, data in (("now", now), ("after", after), ("before", before)):
            Path(folder, name).write_bytes(data)
        try:
            return git(Path(folder), "merge-file", "--stdout", "now", "after", "before")
        except InputError:
            return None
