"""`lab`: runs one by its name, and draws it."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from huerto.evals.results import read_results
from huerto.labs.bench import Bench
from huerto.labs.figures import stages
from huerto.labs.findings import Findings, Lab
from huerto.monitors.charts import draw_lines
from huerto.progress import Progress
from huerto.settings import LABS, LabSettings, reject_unknown


def lab(name: str, *, progress: Progress | None = None, **options: Any) -> Lab:
    """Run a small controlled experiment. Takes the fields of `LabSettings`."""
    reject_unknown([name], LABS, what="lab")
    bench = Bench(settings := LabSettings.of(options), progress or Progress())
    module = import_module(f"huerto.labs.{name.replace('-', '_')}")
    run: Callable[[Bench], Findings] = module.run
    found, question = run(bench), (module.__doc__ or "").partition("\n")[0]
    tasks = len(read_results(next(iter(found.arms.values())).results))
    _draw(plot := settings.out / f"{name}.png", question, found)
    return Lab(name, question, tasks, found.arms, found.effects, str(plot))


def _draw(path: Path, question: str, found: Findings) -> None:
    curves = {name: steps for name, arm in found.arms.items() if arm.run and (steps := stages(arm.run)["rl"])}
    panels = 3 if curves else 1
    figure = Figure(figsize=(3 + 4 * panels, 4.5), layout="constrained")
    figure.suptitle(question, wrap=True)
    bars, rates = figure.add_subplot(1, panels, 1), [arm.success for arm in found.arms.values()]
    errors = [[rate.mean - rate.low for rate in rates], [rate.high - rate.mean for rate in rates]]
    colours = [f"C{list(curves).index(name)}" if name in curves else "grey" for name in found.arms]
    bars.barh(list(found.arms), [rate.mean for rate in rates], xerr=errors, color=colours)
    bars.set(title="Held-out success, with 95% intervals", xlim=(0, 1))
    bars.invert_yaxis()
    for number, key in enumerate(("success", found.curve) if curves else (), 2):
        lines = {
            name: [step.get(key, step["conduct"].get(key)) for step in steps]
            for name, steps in curves.items()
        }
        draw_lines(figure.add_subplot(1, panels, number), f"{key}, in training", lines)
    figure.savefig(path, dpi=80)
