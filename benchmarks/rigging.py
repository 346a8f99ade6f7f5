"""What rigging buys.

rigging.py acceptance                 how often the test accepts a candidate, by its true rate
rigging.py split MADE SUITE           gives tasks a split that no other figure has used
rigging.py chains FILE                each repair task of the bundled suite, and then a sum of reasoning-gym's
rigging.py arms RUN OUT [--seeds N]   plain RL, dropping flat groups and --rig, for equal time from a run
"""

import argparse
import asyncio
import gc
import json
import random
from collections import Counter
from dataclasses import asdict, replace
from itertools import cycle
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from huerto.agents.arena import Arena
from huerto.api.sourcing import find_tasks, open_projects
from huerto.api.wiring import Weights
from huerto.evals.comparison import compare_results
from huerto.evals.results import Result, best_of, success_rate
from huerto.jobs import together
from huerto.model.loading import Tuning, load_model
from huerto.policies.local import LocalPolicy
from huerto.progress import Progress
from huerto.rigger.acceptance import Sequential
from huerto.settings import RigSettings, TrainSettings, WorldSettings
from huerto.tasks import read_tasks, write_tasks
from huerto.tasks.splits import SHARES, split_by_name, spread
from huerto.tasks.wrappers import wrapped
from huerto.training.loop import Stage, learn, seconds_of
from huerto.training.recipe import RL, Recipe
from huerto.types import Chain

SAMPLES = 8
SUMS = "reasoning-gym:chain_sum"
ARMS = {
    "plain": {},
    # Only groups with signal count, and further tasks take the others' place.
    "drop": {"loss": "dapo", "group_size": 8, "corrections": 0},
    "rig": {"rig": True},
}


def acceptance(trials: int = 20_000) -> None:
    tries = RigSettings.model_fields["tries"].default
    test, dice = Sequential(tries + 2), random.Random(0)

    def run(rate: float) -> tuple[bool, int]:
        wins = plays = 0
        while not (verdict := plays and test(wins, plays)):
            wins, plays = wins + dice.binomialvariate(test.round, rate), plays + test.round
        return verdict == "in band", plays

    for rate in (0, 0.05, 0.1, 0.2, 0.25, 0.3, 0.4, 0.5, 0.9, 0.95):
        accepted, plays = zip(*(run(rate) for _ in range(trials)), strict=True)
        share = fmean(accepted)
        print(
            f"true rate {rate:.2f}: {share:.3%} accepted, after {fmean(plays):.1f} rollouts; "
            f"any of {tries}: {1 - (1 - share) ** tries:.2%}"
        )


def split(made: Path, suite: Path) -> None:
    tasks = [replace(task, split=split_by_name(f"{task.cluster}/rigging")) for task in read_tasks(made)]
    write_tasks(suite, tasks)
    print(Counter(task.split for task in tasks))


def chains(path: Path) -> None:
    sums = WorldSettings.of({"env_setting": ["min_terms=2", "max_terms=2", "min_digits=1", "max_digits=2"]})
    with open_projects(sums, Progress()) as projects:
        repairs, worlds = (find_tasks("repair", projects)(), find_tasks(SUMS, projects, worlds=sums)())
    mates = {split: cycle([task for task in worlds if task.split == split]) for split in SHARES}
    write_tasks(path, [wrapped(task, [Chain((next(mates[task.split]),))]) for task in repairs])


async def measure(arena: Arena, policy: LocalPolicy, tasks: list) -> dict:
    """Greedy play follows at once, while the task's prompt is cached."""
    greedy, pending = replace(arena, harness=replace(arena.harness, temperature=0)), iter(tasks)
    rows = {"sampled": [], "greedy": []}

    async def work() -> None:
        for task in pending:
            for name, player, count in (("sampled", arena, SAMPLES), ("greedy", greedy, 1)):
                for e in await player.play(policy, task, count, "measure"):
                    rows[name].append(asdict(Result(task.id, e.success, task.cluster, turns=len(e.turns))))

    await together(work() for _ in range(4))
    return rows


async def arm(options: argparse.Namespace, arena: Arena, name: str, seed: int, path: Path) -> None:
    tasks = read_tasks(options.run / "tasks.jsonl")
    tested = spread(tasks, options.split, options.tasks)
    model = load_model(Weights.find(str(options.run)).name, None, Tuning(0, False, seed))
    policy, points, steps = LocalPolicy.of(model, arena.harness.syntax, mask=arena.harness.mask), [], []

    async def point() -> None:
        counts = {key: sum(step.get(key, 0) for step in steps) for key in ("episodes", "passed_over")}
        counts |= {
            "tasks": sum(len(step["places"]) for step in steps),
            "rigged": sum(step.get("wrapped_groups", 0) for step in steps),
            "seconds": seconds_of(steps),
        }
        points.append(counts | await measure(arena, policy, tested))

    if name != "start":
        recipe = Recipe(TrainSettings.of({"seed": seed, **ARMS[name]}), arena, tasks)
        learner, stage = (
            recipe.learner(RL, model),
            Stage(RL, recipe.learning_rate(RL, model), options.seconds, None),
        )
        source = recipe.source(RL, 0, policy, learner, lambda: model)
        stops = [0.5] * (options.curve and seed == 0 and name != "drop")
        async for steps in learn(stage, source, learner, policy.engine, None):
            if stops and stops[0] <= stage.share_done(steps) < 1:
                stops.pop(0)
                await point()
    await point()
    path.write_text(json.dumps(points))


def arms(options: argparse.Namespace) -> None:
    options.out.mkdir(exist_ok=True)
    size = f"{options.split}-{options.tasks}"
    runs = {("start", 0): options.out / f"start-{size}.json"}
    runs |= {
        (n, seed): options.out / f"{n}-{seed}-{options.seconds:g}s-{size}.json"
        for seed in range(options.seeds)
        for n in options.arms
    }
    with open_projects(TrainSettings(), Progress()) as projects:
        arena = Arena(Weights.find(str(options.run)).harness, projects)
        for (name, seed), path in runs.items():
            if not path.exists():
                asyncio.run(arm(options, arena, name, seed, path))
                gc.collect()
            print(name, seed, words(json.loads(path.read_text())[-1]), flush=True)
    found = {key: json.loads(path.read_text()) for key, path in runs.items()}

    def pooled(name: str, kind: str = "sampled") -> list[Result]:
        return [Result(**row) for (n, _), points in found.items() if n == name for row in points[-1][kind]]

    for name in ("start", *options.arms):
        best = fmean(best_of(results(p[-1])).mean for (n, _), p in found.items() if n == name)
        rows, gain = pooled(name), compare_results(pooled(options.arms[0]), pooled(name)).difference
        print(
            f"{name}: {percent(success_rate(rows))}; greedy {success_rate(pooled(name, 'greedy')).mean:.1%};",
            f"best of {SAMPLES} {best:.1%}; {fmean(row.turns for row in rows):.2f} turns;",
            f"over {options.arms[0]} {percent(gain)}",
        )
    if options.curve:
        plot(found, options.out / "curve.png")


def results(point: dict, kind: str = "sampled") -> list[Result]:
    return [Result(**row) for row in point[kind]]


def percent(estimate) -> str:
    return f"{estimate.mean:.1%} [{estimate.low:.1%}, {estimate.high:.1%}]"


def words(point: dict) -> str:
    counts = {key: round(value) for key, value in point.items() if not isinstance(value, list)}
    sampled, greedy = (success_rate(results(point, kind)).mean for kind in ("sampled", "greedy"))
    return f"{sampled:.1%}, greedy {greedy:.1%} {counts}"


def plot(found: dict, path: Path) -> None:
    start, figure = results(found["start", 0][0]), Figure((6, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, key in (("plain", "tasks"), ("rig", "rigged")):
        gains = [compare_results(start, results(point)).difference for point in found[name, 0]]
        axes.errorbar(
            [0, *(point[key] for point in found[name, 0])],
            [0, *(100 * gain.mean for gain in gains)],
            [[0, *(100 * (g.mean - g.low) for g in gains)], [0, *(100 * (g.high - g.mean) for g in gains)]],
            marker="o",
            capsize=3,
            label=f"{'rigged' if name == 'rig' else name} tasks",
        )
    axes.axhline(0, color="grey", linewidth=0.5)
    axes.set(xlabel="tasks trained on", ylabel="held-out gain, in points")
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("acceptance").set_defaults(do=lambda _: acceptance())
    splitting, racing = commands.add_parser("split"), commands.add_parser("arms")
    splitting.add_argument("made", type=Path)
    splitting.add_argument("suite", type=Path)
    splitting.set_defaults(do=lambda options: split(options.made, options.suite))
    (chaining := commands.add_parser("chains")).add_argument("file", type=Path)
    chaining.set_defaults(do=lambda options: chains(options.file))
    racing.add_argument("run", type=Path)
    racing.add_argument("out", type=Path)
    racing.add_argument("--arms", nargs="+", default=["plain", "drop", "rig"], choices=ARMS)
    racing.add_argument("--seeds", type=int, default=3)
    racing.add_argument("--seconds", type=float, default=180)
    racing.add_argument("--split", default="held_out")
    racing.add_argument("--tasks", type=int, default=64)
    racing.add_argument("--curve", action="store_true")
    racing.set_defaults(do=arms)
    options = parser.parse_args()
    options.do(options)


if __name__ == "__main__":
    main()
