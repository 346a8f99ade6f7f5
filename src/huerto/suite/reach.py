"""How far a workspace's changes reach: which tests they can affect, and whether they need a new import."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.util import decode_source

from huerto.sandbox import Workspace
from huerto.suite.baseline import Baseline
from huerto.suite.edits import BodyEdit, body_edit
from huerto.suite.outline import Function, index_at, outline, split_lines
from huerto.suite.output import import_failure_text


@dataclass(frozen=True)
class Reach:
    workspace: Workspace
    edits: Mapping[str, BodyEdit] = field(default_factory=dict)
    covering: frozenset[str] = frozenset()  # the tests that run a changed function
    everything: bool = False  # something changed that an import may see
    broken: str = ""  # a syntax error in a file that the tests import

    def functions(self, path: str) -> tuple[Function, ...]:
        """Where a file's functions are in the workspace."""
        if path in self.edits:
            return self.edits[path].after
        shape = outline(self.workspace.read(path)) if self.workspace.exists(path) else None
        return shape.functions if shape else ()

    def source(self, path: str) -> list[str]:
        return split_lines(decode_source(self.workspace.read(path)))

    def base_line(self, path: str, line: int) -> int | None:
        """Where a line of an unchanged function is in the base."""
        edit = self.edits.get(path)
        if edit is None:
            return line
        index = index_at(edit.after, line)
        if index is None or index in edit.changed:
            return None
        return line - edit.after[index].first + edit.before[index].first


def find_reach(
    workspace: Workspace, baseline: Baseline, is_test_file: Callable[[str], bool], same_syntax: bool
) -> Reach:
    """`same_syntax` says that the repository's interpreter rejects whatever ours does."""
    base = Workspace(workspace.base)
    edits: dict[str, BodyEdit] = {}
    covering: set[str] = set()
    everything = False
    for path, data in sorted(workspace.changes.items()):
        edit = None
        if data is not None and path.endswith(".py") and base.exists(path) and not is_test_file(path):
            try:
                edit = body_edit(base.read(path), data)
            except SyntaxError as error:
                if same_syntax and path in baseline.called_at_import:
                    facts = {"type": type(error).__name__, "message": error.msg}
                    text = import_failure_text({**facts, "frames": [(path, error.lineno or 1)]})
                    return Reach(workspace, everything=True, broken=text)
        if edit is None:
            everything = True
            continue
        edits[path] = edit
        by_line = baseline.by_line.get(path, {})
        for index in edit.changed:
            lines = range(edit.before[index].first, edit.before[index].last + 1)
            covering.update(*(by_line.get(line, ()) for line in lines))
            at_import = any(line in lines for line in baseline.called_at_import.get(path, ()))
            everything = everything or at_import or baseline.cold
    return Reach(workspace, edits, frozenset(covering), everything)
