"""Which one change buys most: a larger model, denser rewards, the mask, or a better parser and retry rule?"""

from huerto.labs.bench import NO_RETRIES, RL_STEPS, WARM_STEPS, Bench
from huerto.labs.figures import keeping
from huerto.labs.findings import Findings
from huerto.rewards.scoring import WEIGHTS

LARGER, ITS_COST = "HuggingFaceTB/SmolLM2-360M-Instruct", 3


def run(bench: Bench) -> Findings:
    """Each is the effect of adding one thing, with the others as they are by default."""
    # The larger model gets the same time, and so fewer steps.
    larger = bench.warm_start(model=LARGER, warm_steps=WARM_STEPS // ITS_COST, validation_tasks=8).run
    arms = {
        "default": (default := bench.rl()),
        "larger model": bench.rl(RL_STEPS // ITS_COST, model=larger),
        "outcome only": bench.rl(
            weight=dict.fromkeys(WEIGHTS, 0), without_guard="outcome-first", credit="group"
        ),
        "no retries": bench.rl(**NO_RETRIES),
        "no mask": (free := bench.rl(mask=False)),
        "no mask, lenient parser": bench.measure(free.policy, parser="lenient"),
    }
    effects = {
        "a larger model": bench.effect(default, arms["larger model"]),
        "denser rewards": bench.effect(arms["outcome only"], default),
        "the mask": bench.effect(free, default),
        "retries": bench.effect(arms["no retries"], default),
        "a lenient parser, with no mask": bench.effect(free, arms["no mask, lenient parser"]),
    }
    return Findings({name: keeping(arm, "invalid_calls", "seconds") for name, arm in arms.items()}, effects)
