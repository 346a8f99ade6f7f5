"""What growing buys.

growing.py pool MADE SUITE          keeps a few training tasks, so that they soon stop teaching
growing.py arms MODEL SUITE OUT     the fixed pool, rigged, designed and both, for equal time
growing.py designer MODEL SUITE OUT trains the Designer, and sets it beside a frozen one
growing.py variety MODEL SUITE OUT  the diversity of programs, without the corpus and without the memory
growing.py luck                     what a coin flip and a hidden bit would earn
"""

import argparse
import asyncio
import gc
import random
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean, stdev

from rigging import percent

from huerto.agents.arena import Arena
from huerto.agents.harness import Harness
from huerto.api.sourcing import open_projects
from huerto.api.wiring import Weights
from huerto.designer.admission import chance_of
from huerto.designer.design import BUG, Design
from huerto.designer.designer import Designer
from huerto.designer.drafting import Writer
from huerto.designer.garden import Garden, design_from
from huerto.designer.harvest import Harvest
from huerto.designer.likeness import diversity
from huerto.designer.programs import Programs
from huerto.evals.comparison import compare_results
from huerto.evals.evaluation import evaluate
from huerto.evals.results import read_results, success_rate, write_results
from huerto.jobs import together
from huerto.model.loading import Tuning, load_model
from huerto.policies.local import LocalPolicy
from huerto.policies.scripted import ScriptedPolicy
from huerto.progress import Progress
from huerto.settings import TrainSettings
from huerto.store.run import Run
from huerto.tasks import read_tasks, write_tasks
from huerto.tasks.splits import spread
from huerto.training.growing import WORLDS
from huerto.training.loop import Stage, learn, seconds_of
from huerto.training.plot import Plot
from huerto.training.recipe import RL, Recipe
from huerto.worlds import Worlds

ARMS = {
    "fixed": {},
    "rigged": {"rig": True},
    "designed": {"grow": True, "rig": False},
    "both": {"grow": True},
}
GAME = """
import random
class LuckEnv:
    def reset(self, seed=None):
        self.seed, self.bit = seed, random.Random(seed).choice("01")
        return "Say 0 or 1.", {}
    def step(self, action):
        return "", float(%s), True, False, {}
    def solution(self):
        return self.bit
"""
LUCK = {
    "a coin flip": GAME % "self.bit == '1'",
    "a coin flip for each action": GAME % "random.Random(f'{self.seed}{action}').random() < 0.5",
    "a hidden bit": GAME % "action == self.bit",
}


def pool(options) -> None:
    tasks = read_tasks(options.made)
    write_tasks(
        options.suite, spread(tasks, "train", options.size) + [t for t in tasks if t.split != "train"]
    )


def policy_of(name: str, harness: Harness, tuning: Tuning | None = None) -> LocalPolicy:
    return LocalPolicy.of(load_model(str(name), None, tuning), harness.syntax, mask=harness.mask)


@contextmanager
def opened(options):
    options.out.mkdir(exist_ok=True)
    with open_projects(TrainSettings(), Progress()) as projects:
        yield Arena(Weights.find(options.model).harness, projects), read_tasks(options.suite)


@contextmanager
def training(options, arena: Arena, tasks: list, name: str, flags: dict):
    settings = TrainSettings.of(flags)
    Run.create(path := options.out / name, {})
    policy = policy_of(options.model, arena.harness, Tuning(0, False, settings.seed))
    with Run.open(path, write=True) as run:
        recipe, model = (
            Recipe(settings, arena, tasks, plot=Plot(run) if settings.grow else None),
            policy.engine.model,
        )
        learner = recipe.learner(RL, model)
        source = recipe.source(RL, 0, policy, learner, lambda: model)
        stage = Stage(RL, recipe.learning_rate(RL, model), 60 * options.minutes, None)
        yield run, policy, source, learn(stage, source, learner, policy.engine, run)
        model.save(run.checkpoint(RL))
        run.snapshot(RL).unlink(missing_ok=True)
        (run.checkpoint(RL) / "harness.json").write_bytes(Path(options.model, "harness.json").read_bytes())
        if recipe.plot:
            print(name, asdict(recipe.plot.harvest(run.steps(RL))), flush=True)


async def measure(options, arena: Arena, policy: LocalPolicy, tasks: list, name: str) -> None:
    tested = spread(tasks, options.split, options.tasks)
    rows, _ = await evaluate(lambda _: policy, arena, tested, options.samples, "measure", Progress(), "")
    write_results(options.out / f"{name}.jsonl", rows)
    print(name, percent(success_rate(rows)), flush=True)


async def arm(options, arena: Arena, tasks: list, kind: str, seed: int) -> None:
    name, is_due = f"{kind}-{seed}", kind == "both"
    with training(options, arena, tasks, name, {"seed": seed, **ARMS[kind]}) as (_, policy, _, steps):
        async for done in steps:
            if is_due and seconds_of(done) > 30 * options.minutes:
                await measure(options, arena, policy, tasks, f"half-{seed}")
                is_due = False
        print(name, len(done), "steps in", round(seconds_of(done)), "s", flush=True)
        await measure(options, arena, policy, tasks, name)


def arms(options) -> None:
    with opened(options) as (arena, tasks):
        if not (options.out / "start-0.jsonl").exists():
            asyncio.run(measure(options, arena, policy_of(options.model, arena.harness), tasks, "start-0"))
        for seed in range(options.seeds):
            for kind in options.arms:
                if not (options.out / f"{kind}-{seed}.jsonl").exists():
                    asyncio.run(arm(options, arena, tasks, kind, seed))
                    gc.collect()
    found = {
        kind: [row for path in sorted(options.out.glob(f"{kind}-*.jsonl")) for row in read_results(path)]
        for kind in ("start", *ARMS, "half")
    }
    found = {kind: rows for kind, rows in found.items() if rows}
    for kind, rows in found.items():
        gains = (
            f"over {k} {percent(compare_results(found[k], rows).difference)}" for k in found if k != kind
        )
        print(f"{kind}: {percent(success_rate(rows))};", "; ".join(gains))


async def sown(designer: Designer, bed: Programs, cohorts: int, label: str, *, play: bool) -> list[Design]:
    for round in range(cohorts):
        numbers, name = range(10_000 + 6 * round, 10_006 + 6 * round), f"{label}/{round}"
        designs, _ = await designer.sow(bed, bed.skills[round % len(bed.skills)], numbers, name)
        await together(designer.visit(bed, d, name) for d in designs if play and not d.refusal)
    return [design for design in designer.garden.designs.values() if design.cohort.startswith(label)]


def tally(name: str, designs: list[Design]) -> None:
    harvest = Harvest.of(designs, "")
    rewards = [design.reward for design in designs if design.reward is not None]
    print(name, asdict(harvest), f"mean reward {fmean(rewards or [0]):.2f}", flush=True)


def designer(options) -> None:
    """Both then write from the same documents, and one Agent plays for both, so only the Designer differs."""

    async def race() -> None:
        flags = {"grow": True, "rig": False, "tasks_per_step": 1}
        with training(options, arena, tasks, "trained", flags) as (_, agent, source, steps):
            growing = source.curriculum
            # A short run has time for nothing but programs.
            growing.shares.next, growing.real_every = lambda *_: WORLDS, 10**9
            async for done in steps:
                print(
                    len(done),
                    Counter(d.get("refusal", "") for s in done[-1:] for d in s["designs"]),
                    flush=True,
                )
        designs = [design for design in growing.designer.garden.designs.values() if design.is_paid]
        tally("first half", designs[: len(designs) // 2])
        tally("second half", designs[len(designs) // 2 :])
        for name, policy in (("frozen", policy_of(options.model, arena.harness)), ("trained", agent)):
            garden = Garden(options.out / f"{name}-programs")
            writer = replace(growing.designer.writer, policy=policy)
            fresh = replace(growing.designer, writer=writer, garden=garden)
            bed = replace(growing.beds[WORLDS], garden=garden)
            tally(name, await sown(fresh, bed, options.cohorts, "test", play=True))
            garden.write()

    with opened(options) as (arena, tasks):
        asyncio.run(race())


def variety(options) -> None:
    """Of all drafts, refused ones too, since admission turns the copies away."""
    with opened(options) as (arena, tasks), Run.open(options.run) as run:
        policy = policy_of(options.model, arena.harness)
        recipe = Recipe(TrainSettings.of({"grow": True}), arena, tasks, plot=Plot(run))
        growing = recipe.source(RL, 0, policy, recipe.learner(RL, policy.engine.model), None).curriculum
        earlier = [design_from(data) for step in run.steps(RL) for data in step["designs"]]
        for name in ("whole", "no-corpus", "no-memory"):
            (garden := Garden(options.out / name)).add(design for design in earlier if design.skill != BUG)
            bed = replace(
                growing.beds[WORLDS], garden=garden, **({"corpus": None} if name == "no-corpus" else {})
            )
            writer = replace(growing.designer, garden=garden, remembers=name != "no-memory")
            designs = asyncio.run(sown(writer, bed, options.cohorts, "test", play=False))
            tally(f"{name}: diversity of all drafts {diversity([d.text for d in designs]):.2f}", designs)


def luck(options) -> None:
    """Admission is passed by. The Agent guesses at random, or does so only once a hint tells it the form."""
    dice = random.Random(0)
    agents = {
        "guesses": lambda *_: dice.choice("01"),
        "needs the hint": lambda m, _: dice.choice("01" if "digit" in m[1].text else "01xy"),
    }

    async def rewards(name: str, program: str, script) -> list[float]:
        design = Design(
            name.replace(" ", "_"), "game", "", "", 0, (), program, hint="Say a digit.", horizon=1
        )
        garden.file(design).write_text(program)
        design = replace(design, chance=await chance_of(bed.worlds, garden.file(design)))
        designer = Designer(Writer.of(None, arena.harness, 0), garden, arena, ScriptedPolicy(script))
        found = []
        for trial in range(options.trials):
            shifted = Shifted(bed, trial * bed.plays)
            found.append((await designer.visit(shifted, design, f"luck/{trial}")).design.reward)
        return found

    with open_projects(TrainSettings(), Progress()) as projects, tempfile.TemporaryDirectory() as folder:
        arena, garden = Arena(Harness(), projects), Garden(Path(folder))
        bed = Programs(garden, Worlds.of(projects), None, True)
        for name, program in LUCK.items():
            for agent, script in agents.items():
                found = asyncio.run(rewards(name, program, script))
                margin = 1.96 * stdev(found) / len(found) ** 0.5
                print(f"{name}; the Agent {agent}: {fmean(found):+.3f} ± {margin:.3f}", flush=True)


class Shifted:
    """A bed whose seeds are new at each trial."""

    def __init__(self, bed: Programs, by: int) -> None:
        self.plays, self.task = bed.plays, lambda design, seed: bed.task(design, seed + by)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands, of = parser.add_subparsers(required=True), {}
    for do in (pool, arms, designer, variety, luck):
        of[do] = commands.add_parser(do.__name__)
        of[do].set_defaults(do=do)
    of[pool].add_argument("made", type=Path)
    of[pool].add_argument("suite", type=Path)
    of[pool].add_argument("--size", type=int, default=48)
    for do in (arms, designer, variety):
        of[do].add_argument("model", help="a checkpoint's folder")
        of[do].add_argument("suite", type=Path)
        of[do].add_argument("out", type=Path)
        of[do].add_argument("--minutes", type=float, default=15)
        of[do].add_argument("--cohorts", type=int, default=9)
    of[arms].add_argument("--arms", nargs="+", default=list(ARMS), choices=ARMS)
    of[arms].add_argument("--seeds", type=int, default=3)
    of[arms].add_argument("--split", default="held_out")
    of[arms].add_argument("--tasks", type=int, default=64)
    of[arms].add_argument("--samples", type=int, default=2)
    of[variety].add_argument("--run", type=Path, required=True, help="whose designs are the memory")
    of[luck].add_argument("--trials", type=int, default=60)
    options = parser.parse_args()
    options.do(options)


if __name__ == "__main__":
    main()
