"""Rigs tasks as they are trained on. The rollouts that are learned from are the rigger's observations."""

from dataclasses import dataclass, field
from typing import Any

from huerto.rigger.acceptance import is_in_band
from huerto.rigger.case import unrigged
from huerto.rigger.rigger import Rigger
from huerto.tasks.files import nest_data, nest_from
from huerto.tasks.splits import draw
from huerto.tasks.wrappers import Nest, wrapped
from huerto.training.batches import Played
from huerto.training.order import Steps
from huerto.types import Task

TRIES = 3  # at each visit to a task

_PLAIN_FIRST = 0.25  # the share of visits that find out whether a nest is still needed


@dataclass
class Rigging:
    rigger: Rigger
    _nests: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # by task, as a step records them

    def resume(self, steps: Steps) -> None:
        for step in steps:
            self._nests |= step.get("rigged", {})

    async def play(self, given: Task, label: str) -> Played:
        """The plain group if there was one, since corrections rest on it, and the rigged one that teaches."""
        task, from_file = unrigged(given)
        earlier: Nest = nest_from(self._nests[task.id]) if task.id in self._nests else from_file
        case = await self.rigger.rig(task, label, [(), earlier] if draw(label) < _PLAIN_FIRST else [earlier])
        taught = [
            trial for trial in case.trials if trial is case.accepted or (trial.episodes and not trial.nest)
        ]
        kept = case.accepted.nest if case.accepted and is_in_band(case.accepted.rate) else ()
        changed = {task.id: nest_data(kept)} if kept != earlier else {}
        self._nests |= changed
        spent = sum(len(trial.episodes) for trial in case.trials if trial not in taught)
        return Played([(wrapped(case.task, trial.nest), trial.episodes) for trial in taught], changed, spent)
