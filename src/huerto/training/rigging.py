"""Rigs tasks as they are trained on. The rollouts that are learned from are the rigger's observations."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from huerto.designer.designer import Brief
from huerto.rigger.acceptance import is_in_band
from huerto.rigger.case import unrigged
from huerto.rigger.diagnosis import Diagnosis
from huerto.rigger.rigger import Rigger
from huerto.tasks.files import nest_data, nest_from
from huerto.tasks.splits import draw
from huerto.tasks.wrappers import Nest, wrapped
from huerto.training.batches import Batch, Played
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

    async def play(self, given: Task, place: int, label: str) -> Played:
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
        spent = [episode for trial in case.trials if trial not in taught for episode in trial.episodes]
        briefs = []
        if not case.accepted and case.plain.verdict == "too hard" and case.win:
            briefs.append(Brief(task.id, task.cluster, Diagnosis.of(case.plain, case.win.moves).words()))
        groups = [(wrapped(case.task, trial.nest), trial.episodes) for trial in taught]
        return Played(groups, changed, spent, briefs)

    def finish(self, batch: Batch, played: Mapping[int, Played]) -> Batch:
        visits = played.values()
        metrics = {
            "wrapped_groups": sum(bool(task.spec.wrappers) for each in visits for task, _ in each.groups),
            "passed_over": sum(len(each.passed_over) for each in visits),
            "rigged": {id: nest for each in visits for id, nest in each.rigged.items()},
        }
        return replace(batch, metrics={**batch.metrics, **metrics})
