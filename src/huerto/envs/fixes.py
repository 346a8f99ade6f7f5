"""Edits that need no model: a task's reference fix, and one-token guesses."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass

from huerto.sandbox import Workspace
from huerto.suite import Project
from huerto.tasks import mutations, reference_of
from huerto.tools.desk import Desk, ToolError
from huerto.tools.symbols import Symbol, function_at
from huerto.types import Call, Harbor, Offer, Task

TEST, UNDO, FINISH = Call("test"), Call("undo"), Call("finish")


@dataclass(frozen=True)
class Fix:
    """One edit, and the function that it lies in."""

    path: str
    old: str
    new: str
    function: Symbol | None

    @property
    def call(self) -> Call:
        return Call("edit", {"path": self.path, "old": self.old, "new": self.new})


def editable_reference(project: Project, task: Task) -> Workspace | None:
    """A script's work is not edits to learn from."""
    return None if isinstance(task.spec.goal, Harbor) else reference_of(project, task)


def reference_fixes(broken: Workspace, reference: Workspace) -> Iterator[Fix]:
    """The edits that lead from one to the other."""
    for path in reference.differing(broken):
        try:
            old, new = Desk(broken).lines(path), Desk(reference).lines(path)
        except ToolError:  # a file came or went, which no edit undoes; the demonstration will not pass
            continue
        # difflib is slow on a long file, so it gets only the part that differs.
        head = next(
            (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))
        )
        tail = next(
            (i for i, (a, b) in enumerate(zip(old[:head:-1], new[:head:-1], strict=False)) if a != b), 0
        )
        matcher = difflib.SequenceMatcher(
            None, old[head : len(old) - tail], new[head : len(new) - tail], False
        )
        for tag, *bounds in matcher.get_opcodes():
            if tag != "equal":
                a, b, c, d = (head + bound for bound in bounds)
                if a == b or c == d:  # an insertion or a deletion holds on to the line before it
                    a, c = max(a - 1, 0), max(c - 1, 0)
                yield _fix(path, "\n".join(old[a:b]), "\n".join(new[c:d]), function_at("\n".join(old), a))


def _fix(path: str, old: str, new: str, function: Symbol | None) -> Fix:
    indent = old[: len(old) - len(old.lstrip())]
    return Fix(path, old.lstrip(), new.removeprefix(indent), function)


def random_fixes(desk: Desk, path: str, function: Symbol) -> list[Fix]:
    """Every one-token change of a function that the maker of tasks knows."""
    lines = range(function.lines.start + 1, function.lines.stop + 1)
    changes = mutations(desk.text(path), lines=lines)
    return [_fix(path, m.old_line.rstrip("\r\n"), m.new_line.rstrip("\r\n"), function) for m in changes]


def is_shown(fix: Fix, offer: Offer) -> bool:
    return any(shown.path == fix.path and f"{fix.old}\n" in f"{shown.text}\n" for shown in offer.shown)
