"""Can a policy learn new names for its tools and keep the old ones?"""

from typing import Any

from huerto.labs.bench import Bench
from huerto.labs.figures import keeping
from huerto.labs.findings import Findings

NEW, OLD = ["edit=patch", "test=check"], ["edit=edit", "test=test"]


def run(bench: Bench) -> Findings:
    # With no mask, since a mask would choose the right name for it.
    further: dict[str, Any] = {
        "model": bench.warm,
        "warm_steps": bench.steps(20),
        "rename_tool": NEW,
        "mask": False,
        "validation_tasks": 8,
    }
    arms, effects = {"before, old names": bench.measure(bench.warm, mask=False)}, {}
    for share in 0, 0.25, 1:
        new = bench.warm_arm(**further, replay=share, seed=bench.settings.seed + 1)
        for names, arm in (("new", new), ("old", bench.measure(new.policy, rename_tool=OLD))):
            arms[name := f"replay {share}, {names} names"] = arm
            if share:
                effects[f"{name}, over none"] = bench.effect(arms[f"replay 0, {names} names"], arm)
    return Findings({name: keeping(arm, "invalid_calls", "text_loss") for name, arm in arms.items()}, effects)
