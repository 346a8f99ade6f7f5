"""Keeps the source of validation and held-out functions out of every loss.

They stand unbroken in a training task's workspace, where the agent may read one and quote it in an edit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from huerto.agents.arena import Arena
from huerto.envs.fixes import reference_fixes
from huerto.sandbox import Workspace
from huerto.tools.desk import Desk
from huerto.types import Episode, Task


@dataclass(frozen=True)
class Embargo:
    lines: frozenset[str]  # of those functions, and of no training function

    @classmethod
    def over(cls, tasks: Sequence[Task], arena: Arena) -> "Embargo":
        closed: set[str] = set()
        open: set[str] = set()
        for task in {task.cluster or task.id: task for task in tasks}.values():
            broken = arena.env(task).desk.workspace
            for fix in reference_fixes(broken):
                span = fix.function.lines if fix.function else range(0)
                source = Desk(Workspace(broken.base)).lines(fix.path)[span.start : span.stop]
                (open if task.split == "train" else closed).update(line.strip() for line in source)
        return cls(frozenset(closed - open - {""}))

    def turns(self, episode: Episode) -> set[int]:
        """The turns that quote such a line."""
        return {
            number
            for number, turn in enumerate(episode.turns)
            for call in turn.calls
            for text in call.arguments.values()
            if any(line.strip() in self.lines for line in str(text).split("\n"))
        }
