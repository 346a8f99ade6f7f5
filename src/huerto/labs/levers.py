"""Which one change buys most: a larger model, denser rewards, the mask, or a better parser and retry rule?"""

from typing import Any

from huerto.labs.bench import NO_RETRIES, WARM_STEPS, Bench, keeping
from huerto.labs.findings import Findings
from huerto.rewards.scoring import WEIGHTS

LARGER, ITS_COST = "HuggingFaceTB/SmolLM2-360M-Instruct", 3
SPARSE: dict[str, Any] = {
    "weight": dict.fromkeys(WEIGHTS, 0),
    "without_guard": "outcome-first",
    "credit": "group",
}


def run(bench: Bench) -> Findings:
    bare: dict[str, Any] = {"mask": False, **NO_RETRIES}
    # It gets the same time, and so fewer steps.
    larger = bench.warm_start(model=LARGER, warm_steps=WARM_STEPS // ITS_COST).run
    control = bench.rl(12, **SPARSE, **bare)
    arms = {
        "larger model": bench.rl(12 // ITS_COST, **SPARSE, **bare, model=larger),
        "denser rewards": bench.rl(12, **bare),
        "mask": bench.rl(12, **SPARSE, **NO_RETRIES),
        "parser and retries": bench.rl(12, **SPARSE, mask=False, parser="lenient"),
    }
    effects = {name: bench.effect(control, arm) for name, arm in arms.items()}
    arms = {"control": control, **arms}
    return Findings({name: keeping(arm, "invalid_calls", "seconds") for name, arm in arms.items()}, effects)
