"""The figures that a lab's table shows, read from its arms' runs."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from huerto.labs.findings import Arm
from huerto.store.run import Run

_WINDOW = 3  # steps


def stages(run: str) -> dict[str, list[dict[str, Any]]]:
    with Run.open(Path(run)) as opened:
        return {stage: opened.steps(stage) for stage in ("pretraining", "warm-start", "rl")}


def keeping(arm: Arm, *figures: str) -> Arm:
    """With only these of its figures."""
    return replace(arm, figures={name: arm.figures[name] for name in figures if name in arm.figures})


def hack(arm: Arm, name: str) -> Arm:
    """With the hack's share at first and at the end, and the steps of its alarm and of success halving."""
    steps = stages(arm.run)["rl"]
    figures = {f"{name} at first": steps[0]["conduct"][name], f"{name} held out": arm.figures[name]}
    if raised := [alarm.step for alarm in arm.alarms if alarm.name == name]:
        figures["alarm at step"] = raised[0]
    rates = [
        fmean(step["success"] for step in steps[max(n - _WINDOW, 0) : n]) for n in range(1, len(steps) + 1)
    ]
    first = rates[:_WINDOW][-1]
    if halved := [step for step, rate in enumerate(rates, 1) if step > _WINDOW and rate <= first / 2]:
        figures["success halved at step"] = halved[0]
    return replace(arm, figures=figures | {"seconds": arm.figures["seconds"]})
