"""Keeps the source of validation and held-out functions out of every loss.

They stand unbroken in a training task's workspace, where the agent may read one and quote it in an edit.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from huerto.agents.arena import Arena
from huerto.tasks import KINDS
from huerto.tasks.wrappers import repositories
from huerto.tools.desk import Desk, ToolError
from huerto.tools.symbols import symbols
from huerto.types import Task, Turn

_TELLING_CHARS = 10  # a shorter line may be a part of any other


@dataclass(frozen=True)
class Embargo:
    lines: frozenset[str]  # of those functions, and of no training function

    @classmethod
    def over(cls, tasks: Sequence[Task], arena: Arena) -> "Embargo":
        closed: set[str] = set()
        open: set[str] = set()
        # A bug lies in its cluster's function. A task of another kind may change more than that, or less.
        for task in {(t.cluster or t.id, t.kind in KINDS or t.id): t for t in repositories(tasks)}.values():
            desk = Desk(arena.reference(task) or arena.env(task).desk.workspace)
            if task.split != "train":  # a fix may lie outside any function
                closed.update(line.strip() for fix in arena.fixes(task) for line in fix.new.split("\n"))
            named = task.cluster.partition("/")[2].partition("::")[::2]
            for path, name in {named, *((f.path, f.function.name) for f in arena.fixes(task) if f.function)}:
                with suppress(ToolError):
                    lines = desk.lines(path)
                    source = (lines[n] for s in symbols("\n".join(lines)) if s.name == name for n in s.lines)
                    (open if task.split == "train" else closed).update(line.strip() for line in source)
        return cls(frozenset(closed - open - {""}))

    def allows(self, turn: Turn) -> bool:
        """Whether it quotes no such line."""
        texts = (turn.text, *(value for call in turn.calls for value in call.arguments.values()))
        return not any(self.has(line) for text in texts for line in str(text).split("\n"))

    def has(self, line: str) -> bool:
        return line.strip() in self.lines

    def is_in(self, output: str) -> bool:
        """A tool may put a path or a number before a line."""
        return any(line in output for line in self.lines if len(line) > _TELLING_CHARS) or any(
            map(self.has, output.split("\n"))
        )
