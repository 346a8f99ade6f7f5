"""The workspaces of a task: where it starts, where the reference ends, and what the verifier runs."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress

from huerto.errors import InputError
from huerto.sandbox import Workspace
from huerto.suite import Project
from huerto.suite.outline import UNPARSABLE, parse
from huerto.suite.runs import files_of
from huerto.tasks import scripts
from huerto.types import Harbor, Task

_Documented = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def start_of(project: Project, task: Task) -> Workspace:
    return patched(Workspace(project.base), task, task.spec.patch, "patch")


def reference_of(project: Project, task: Task) -> Workspace | None:
    """None if the task has no reference solution."""
    spec = task.spec
    if spec.solution is not None:
        return patched(start_of(project, task), task, spec.solution, "solution")
    if isinstance(spec.goal, Harbor):
        return scripts.solved(project.site, spec.goal, start_of(project, task))
    return Workspace(project.base) if spec.patch else None


def patched(workspace: Workspace, task: Task, patch: str, name: str) -> Workspace:
    try:
        return workspace.apply(patch)
    except InputError as error:
        raise InputError(
            f"The {name} of task {task.id!r} does not fit {workspace.base.origin}: {error} "
            "If the repository has changed, make the tasks again."
        ) from None


def with_own_tests(
    project: Project, task: Task, workspace: Workspace, is_test_file: Callable[[str], bool]
) -> Workspace:
    """Tests, configuration and start-up hooks as the task has them, but for what its solution changes."""
    start, spec = start_of(project, task), task.spec
    open_files = set(patched(start, task, spec.solution or "", "solution").differing(start))
    open_files -= set(files_of((*spec.fail_to_pass, *spec.pass_to_pass)))
    changed = (path for path in workspace.differing(start) if is_test_file(path) and path not in open_files)
    return _restored(workspace, start, list(changed))


def with_hidden_tests(project: Project, task: Task, workspace: Workspace) -> Workspace:
    if not task.spec.test_patch:
        return workspace
    start = start_of(project, task)
    tested = patched(start, task, task.spec.test_patch, "test_patch")
    return _restored(workspace, tested, tested.differing(start))


def with_own_doctests(workspace: Workspace, path: str) -> Workspace:
    """Each docstring of this file that holds a doctest, as the repository has it."""
    with suppress(*UNPARSABLE, FileNotFoundError):  # the tests will say so
        old, lines = workspace.base.read(path), workspace.read(path).splitlines(keepends=True)
        originals = {name: ast.get_docstring(node, clean=False) or "" for name, node in _documented(old)}
        for name, node in sorted(_documented(b"".join(lines)), key=lambda pair: -pair[1].body[0].lineno):
            own, first = ast.get_docstring(node, clean=False), node.body[0]
            if own != (text := originals.get(name, "")) and ">>>" in text:
                at = min(n.lineno for n in (first, *getattr(first, "decorator_list", ()))) - 1
                head = lines[at][: first.col_offset]
                if own is None:
                    lines.insert(at, head + ascii(text).encode() + b"\n")
                else:
                    stop = first.end_lineno or 0
                    lines[at:stop] = [head + ascii(text).encode() + lines[stop - 1][first.end_col_offset :]]
        return workspace.write(path, b"".join(lines))
    return workspace


def _restored(workspace: Workspace, source: Workspace, paths: list[str]) -> Workspace:
    """Whatever stands in the way of these paths goes, so that no layout can break the verifier."""
    files = [f"{path}/" for path in paths if source.exists(path)]
    clashes = [
        other
        for other, entry in workspace.overlay.items()
        if entry and any(f"{other}/".startswith(file) or file.startswith(f"{other}/") for file in files)
    ]
    return workspace.taking(source, [*paths, *clashes]) if paths else workspace


def _documented(source: bytes) -> Iterator[tuple[str, _Documented]]:
    pending: list[tuple[str, ast.AST]] = [("", parse(source.decode("utf-8-sig")))]
    for name, node in pending:
        if isinstance(node, _Documented) and node.body:
            yield name, node
        inner = (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
        pending += [(f"{name}.{c.name}" if hasattr(c, "name") else name, c) for c in inner]
