"""Keeps the source of validation and held-out functions out of every loss.

They stand unbroken in a training task's workspace, where the agent may read one and quote it in an edit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from huerto.agents.arena import Arena
from huerto.tasks import KINDS
from huerto.tools.desk import Desk
from huerto.tools.symbols import symbols
from huerto.types import Episode, Task


@dataclass(frozen=True)
class Embargo:
    lines: frozenset[str]  # of those functions, and of no training function

    @classmethod
    def over(cls, tasks: Sequence[Task], arena: Arena) -> "Embargo":
        closed: set[str] = set()
        open: set[str] = set()
        # A task of another kind may change more of its cluster than a bug does, or less.
        for task in {(t.cluster or t.id, t.kind in KINDS or t.kind): t for t in tasks}.values():
            reference = arena.reference(task)
            for path, name in {(fix.path, fix.function.name) for fix in arena.fixes(task) if fix.function}:
                assert reference
                lines = Desk(reference).lines(path)
                source = (lines[n] for s in symbols("\n".join(lines)) if s.name == name for n in s.lines)
                (open if task.split == "train" else closed).update(line.strip() for line in source)
        return cls(frozenset(closed - open - {""}))

    def turns(self, episode: Episode) -> set[int]:
        """The turns that quote such a line."""
        return {
            number
            for number, turn in enumerate(episode.turns)
            for text in (turn.text, *(value for call in turn.calls for value in call.arguments.values()))
            if any(line.strip() in self.lines for line in str(text).split("\n"))
        }
