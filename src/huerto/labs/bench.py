"""What the labs share: one warm start, and arms that are trained and measured once and then kept."""

import hashlib
import json
import random
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

import huerto
from huerto.agents.harness import Harness
from huerto.api.evaluating import Evaluation
from huerto.api.sourcing import find_tasks, open_projects
from huerto.evals.results import read_results, task_clusters
from huerto.labs.figures import stages
from huerto.labs.findings import Arm
from huerto.progress import Progress
from huerto.settings import DEFAULT_SUITE, LabSettings, Settings
from huerto.stats import Estimate, estimate_difference
from huerto.store.files import whole
from huerto.store.run import Run
from huerto.tasks import write_tasks
from huerto.tasks.splits import spread
from huerto.training.loop import seconds_of
from huerto.types import Call

# Few tools and few turns, so that a step takes seconds.
HARNESS = {
    "without_tool": ["read", "grep", "search", "ls", "terminal", "lint"],
    "max_turns": 6,
    "max_stuck_turns": 6,
    "max_turn_tokens": 64,
    "temperature": 1.0,
}
RETRIES: dict[str, Any] = {"max_redraws": 64, "rewind": True}
NO_RETRIES: dict[str, Any] = {"max_redraws": 0, "rewind": False}
WARM_STEPS, RL_STEPS = 40, 6
# Pure policy gradient, so that only the reward teaches.
_RL = {"warm_steps": 0, "corrections": 0, "group_size": 4, "max_staleness": 0, "validation_tasks": 8}
# The monitors compare with the first validation episodes, so a hack's lab has more.
WATCHED: dict[str, Any] = {"validation_tasks": 24}


def detours(calls: Sequence[Call], dice: random.Random) -> list[list[Call]]:
    """RL can strengthen only what a policy sometimes does, so the warm start dawdles and asks at times."""
    turns = [list(calls)]
    if calls[0].name == "edit":
        turns = dice.choices([turns, [[call] for call in calls], [[*calls, Call("finish")]]], [3, 6, 1])[0]
    for call in Call("test"), Call("ask", {"question": "What should I change?"}):
        while calls[0].name in ("edit", "test") and len(turns) < 4 and dice.random() < 0.1:
            turns.insert(0, [call])
    return turns


@dataclass(frozen=True)
class Bench:
    settings: LabSettings
    progress: Progress

    def steps(self, default: int) -> int:
        return self.settings.steps or default

    @cached_property
    def tasks(self) -> str:
        """The bundled suite."""
        return self.suite(DEFAULT_SUITE)

    def suite(self, name: str) -> str:
        """A file of these tasks, with only so many held out."""
        if not (path := self.path("tasks", [name, self.settings.tasks]).with_suffix(".jsonl")).exists():
            with open_projects(self.settings, self.progress) as projects:
                tasks = find_tasks(name, projects)()
            kept = [task for task in tasks if task.split != "held_out"]
            path.parent.mkdir(parents=True, exist_ok=True)
            write_tasks(path, kept + spread(tasks, "held_out", self.settings.tasks))
        return str(path)

    @cached_property
    def warm(self) -> str:
        """The run that every arm begins from."""
        return self.warm_start().run

    def warm_start(self, **options: Any) -> "huerto.Report":
        plain: dict[str, Any] = {
            "model": self.settings.model,
            "warm_steps": WARM_STEPS,
            "rl_steps": 0,
            "seed": 0,
            **HARNESS,
        }
        return self.train("warm-start", **{**plain, **options}, detours=detours)

    def train(self, name: str, **options: Any) -> "huerto.Report":
        sizes: dict[str, Any] = {
            "tasks": self.tasks,
            "validation_tasks": 24,
            "held_out_tasks": 1,
            "seed": self.settings.seed,
        }
        options = sizes | options
        return huerto.train(
            out=self.path(name, options), resume=True, progress=self.progress, **self._machine, **options
        )

    def rl(self, steps: int = RL_STEPS, **options: Any) -> Arm:
        """RL from the warm start, in the harness that `options` give."""
        start = {} if "model" in options else {"model": self.warm}
        return self._arm(self.train("rl", rl_steps=self.steps(steps), **_RL | start | options), "rl")

    def warm_arm(self, **options: Any) -> Arm:
        return self._arm(self.warm_start(**options), "warm-start")

    def _arm(self, report: "huerto.Report", stage: str) -> Arm:
        arm = self.measure(f"{report.run}/checkpoints/{stage}")
        with Run.open(Path(report.run)) as run:
            figures = {**arm.figures, "text_loss": run.latest(f"text loss, {stage}")}
        figures["seconds"] = sum(map(seconds_of, stages(report.run).values()))
        return replace(arm, alarms=report.alarms, figures=figures, run=report.run, promoted=report.promoted)

    def measure(self, policy: str, **options: Any) -> Arm:
        options = {"policy": policy, "tasks": self.tasks, "seed": self.settings.seed, **options}
        rows, kind = self.path("eval", options).with_suffix(".jsonl"), TypeAdapter(Evaluation)
        if not (summary := rows.with_suffix(".json")).exists():
            found = huerto.eval(out=rows, progress=self.progress, **self._machine | options)
            with whole(summary) as scratch:
                scratch.write_bytes(kind.dump_json(found))
        found = kind.validate_json(summary.read_bytes())
        return Arm(found.success, [], {"turns": found.turns, **found.conduct}, str(rows), policy=policy)

    def turn_effect(self, control: Arm, arm: Arm) -> Estimate:
        """The change in turns, as a share of the control's."""
        before, after = (read_results(each.results) for each in (control, arm))
        most = max(row.turns or 0 for row in (*before, *after))
        changes = [((b.turns or 0) - (a.turns or 0)) / most for a, b in zip(before, after, strict=True)]
        found = estimate_difference(changes, task_clusters((row.task for row in before), before))
        return Estimate(*(value * most / control.figures["turns"] for value in astuple(found)))

    def effect(self, control: Arm, arm: Arm) -> Estimate:
        return huerto.compare(control.results, arm.results).difference

    @property
    def _machine(self) -> dict[str, Any]:
        return self.settings.model_dump(include=set(Settings.model_fields), exclude_unset=True)

    def path(self, name: str, options: object) -> Path:
        """The same work has the same name, so labs share their controls and a stopped lab goes on."""
        harness = {name: part for name, part in asdict(Harness()).items() if name != "skills"}
        text = json.dumps([options, harness], sort_keys=True, default=lambda each: each.__name__)
        return self.settings.out.absolute() / f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:10]}"
