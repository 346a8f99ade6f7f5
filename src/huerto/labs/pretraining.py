"""Does reading the repository's code first help the warm start more than further demonstrations do?"""

from huerto.labs.bench import WARM_STEPS, Bench
from huerto.labs.figures import keeping
from huerto.labs.findings import Findings


def run(bench: Bench) -> Findings:
    steps = bench.steps(WARM_STEPS)
    # A step of reading takes a little longer than a step of demonstrations.
    reading = {"pretrain_steps": max(steps // 5, 1), "warm_steps": max(steps * 3 // 4, 1)}
    arms = {
        "warm start only": bench.warm_arm(warm_steps=steps),
        "pretraining first": bench.warm_arm(**reading),
    }
    effects = {"pretraining, in equal time": bench.effect(*arms.values())}
    return Findings({name: keeping(arm, "seconds", "text_loss") for name, arm in arms.items()}, effects)
