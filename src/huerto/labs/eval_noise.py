"""How far apart are two evaluations of the very same weights?"""

from dataclasses import replace
from itertools import batched

import huerto
from huerto.labs.bench import Bench
from huerto.labs.findings import Findings


def run(bench: Bench) -> Findings:
    seeds = range(bench.settings.seed, bench.settings.seed + 8)
    arms = {
        f"seed {seed}": bench.measure(f"{bench.warm}/checkpoints/warm-start", seed=seed) for seed in seeds
    }
    # The true effect is 0, so each interval should hold it.
    effects = {f"{b} minus {a}": bench.effect(arms[a], arms[b]) for a, b in batched(arms, 2)}
    first, *others = arms
    arms[first] = replace(arms[first], figures={})
    for name in others:
        needed = huerto.power(arms[first].results, arms[name].results, effect=0.05).tasks
        arms[name] = replace(arms[name], figures={"tasks to show 5 points": needed})
    return Findings(arms, effects)
