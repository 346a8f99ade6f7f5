"""Does reading the repository's code first help the warm start more than further demonstrations do?"""

from huerto.labs.bench import WARM_STEPS, Bench, keeping
from huerto.labs.findings import Findings


def run(bench: Bench) -> Findings:
    steps = bench.steps(WARM_STEPS)
    short, reading = max(steps * 3 // 5, 1), max(steps // 4, 1)
    arms = {
        "short warm start": bench.warm_arm(warm_steps=short),
        "pretraining first": bench.warm_arm(warm_steps=short, pretrain_steps=reading),
        "longer warm start": bench.warm_arm(warm_steps=steps),
    }
    controls = "short warm start", "longer warm start"
    effects = {f"over the {name}": bench.effect(arms[name], arms["pretraining first"]) for name in controls}
    return Findings({name: keeping(arm, "seconds", "text_loss") for name, arm in arms.items()}, effects)
