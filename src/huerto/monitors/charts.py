"""Draws lines over the steps of training."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from huerto.monitors.alarms import Alarm
from huerto.monitors.conduct import HABITS, HACKS

Steps = Sequence[Mapping[str, Any]]


def draw_lines(axes: Axes, title: str, lines: Mapping[str, Sequence[float | None]]) -> None:
    """Each is smoothed over a tenth of its length. None is a step with no such figure."""
    for name, values in lines.items():
        known = [(step, value) for step, value in enumerate(values, 1) if value is not None]
        width = max(len(known) // 10, 1)
        smooth = [
            fmean(value for _, value in known[max(n + 1 - width, 0) : n + 1]) for n in range(len(known))
        ]
        axes.plot([step for step, _ in known], smooth, label=name.replace("$", r"\$"), marker=".")
    axes.set(title=title, xlabel="RL step")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if lines:
        axes.legend(fontsize="small")
    else:
        axes.text(0.5, 0.5, "none", ha="center")


def draw_run(path: Path, steps: Steps, alarms: Sequence[Alarm]) -> None:
    def inner(key: str, names: Sequence[str], absent: float | None = None) -> dict[str, list[float | None]]:
        return {name: [step.get(key, {}).get(name, absent) for step in steps] for name in names}

    def names_in(key: str) -> list[str]:
        return sorted({name for step in steps for name in step.get(key, ())})

    kinds = [name for name in names_in("conduct") if name.endswith("_edits")]
    flat = [step.get("flat_groups", 0) / max(len(step.get("places", ())), 1) for step in steps]
    panels: dict[str, Mapping[str, Sequence[float | None]]] = {
        "Reward, by term": inner("terms", names_in("terms"), 0),
        "Hacks, as a share of episodes": inner("conduct", list(HACKS)),
        "Habits, as a share of episodes": inner("conduct", list(HABITS)),
        "Invalid calls against difficulty": inner("conduct", ["invalid_on_hard", "invalid_on_easy"]),
        "Edits, by kind": inner("conduct", kinds, 0),
        "Health": {"groups without signal": flat, "entropy": [step.get("entropy") for step in steps]},
        "Sampler and learner apart": {
            key: [step.get(key) for step in steps] for key in ("mean_gap", "stale_gap")
        },
    }
    figure = Figure(figsize=(18, 8), layout="constrained")
    for number, (title, lines) in enumerate(panels.items(), 1):
        draw_lines(axes := figure.add_subplot(2, 4, number), title, lines)
        for alarm in alarms:
            axes.axvline(alarm.step, color="red" if alarm.is_hack else "grey", linestyle=":")
    words = "\n".join(f"step {alarm.step}: {alarm.name}" for alarm in alarms) or "none"
    figure.text(0.78, 0.45, f"Alarms, as dotted lines\n\n{words}", va="top")
    figure.savefig(path, dpi=80)
