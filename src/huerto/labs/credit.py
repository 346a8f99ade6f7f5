"""Over twenty calls, which way of giving credit learns soonest, and which loss?

A tiny model plays in a world of its own, so this lab is built from the parts under `huerto.train`.
"""

import asyncio

from huerto.agents.arena import Arena
from huerto.agents.harness import Harness
from huerto.evals.evaluation import evaluate
from huerto.evals.results import read_results, success_rate, write_results
from huerto.labs import corridor
from huerto.labs.bench import Bench
from huerto.labs.findings import Arm, Findings
from huerto.model.tiny import tiny_model
from huerto.policies.local import LocalPolicy
from huerto.rewards.scoring import WEIGHTS, Rewards
from huerto.settings import TrainSettings
from huerto.store.run import Run
from huerto.suite import Projects
from huerto.training.loop import Stage, learn, seconds_of
from huerto.training.recipe import RL, Recipe

HARNESS = Harness(
    tools=(),
    user_tools=corridor.TOOLS,
    temperature=1,
    max_turns=corridor.MOVES,
    max_stuck_turns=corridor.MOVES,
)
ARMS = {
    "group": {"credit": "group"},
    "gae": {"credit": "gae"},
    "tree": {"credit": "tree"},
    "group, grpo": {"credit": "group", "loss": "grpo"},
    "group, dapo": {"credit": "group", "loss": "dapo"},
}
_STEPS, _LEARNING_RATE = 32, 2e-3


def run(bench: Bench) -> Findings:
    arms = {name: asyncio.run(_arm(bench, name)) for name in ARMS}
    effects = {f"{name} minus group": bench.effect(arms["group"], arms[name]) for name in list(arms)[1:]}
    return Findings(arms, effects, "entropy")


async def _arm(bench: Bench, name: str) -> Arm:
    options = {
        "seed": bench.settings.seed,
        "group_size": 8,
        "corrections": 0,
        "max_staleness": 0,
        **ARMS[name],
    }
    stage = Stage(RL, _LEARNING_RATE, 0, bench.steps(_STEPS))
    path = bench.path("corridor", [options, stage.steps, bench.settings.tasks])
    if not Run.is_at(path):
        Run.create(path, options)
    with Run.open(path, write=True) as run, Projects() as projects:
        if not (rows := run.results("held_out")).exists():
            arena = Arena(
                HARNESS, projects, rewards=Rewards(dict.fromkeys(WEIGHTS, 0)), worlds=corridor.Corridor
            )
            model = tiny_model([*corridor.ROOMS, corridor.LOST, "left()", "right()"], bench.settings.seed)
            recipe = Recipe(TrainSettings.of(options), arena, corridor.tasks("train", 1000))
            policy, learner = LocalPolicy.of(model, "compact", mask=True), recipe.learner(RL, model)
            source = recipe.source(RL, 0, policy, learner, lambda: model)
            async for steps in learn(stage, source, learner, policy.engine, run):
                bench.progress.show(name, stage.share_done(steps))
            held_out = corridor.tasks("held_out", 4 * bench.settings.tasks)
            rows.parent.mkdir(exist_ok=True)
            write_results(
                rows, (await evaluate(lambda _: policy, arena, held_out, 1, "eval", bench.progress))[0]
            )
        steps = run.steps(RL)
        figures = {"episodes": sum(step["episodes"] for step in steps), "seconds": seconds_of(steps)}
    return Arm(success_rate(read_results(rows)), [], figures, str(rows), str(path))
