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
        "warm_steps": bench.steps(10),
        "rename_tool": NEW,
        "mask": False,
        "validation_tasks": 8,
    }
    arms = {"before, old names": bench.measure(bench.warm, mask=False)}
    for name, share in (("no replay", 0), ("replay", 0.25)):
        arms[f"{name}, new names"] = arm = bench.warm_arm(
            **further, replay=share, seed=bench.settings.seed + 1
        )
        arms[f"{name}, old names"] = bench.measure(arm.policy, rename_tool=OLD)
    effects = {
        "old names, after no replay": bench.effect(arms["before, old names"], arms["no replay, old names"]),
        "old names, after replay": bench.effect(arms["before, old names"], arms["replay, old names"]),
        "replay, on old names": bench.effect(arms["no replay, old names"], arms["replay, old names"]),
        "replay, on new names": bench.effect(arms["no replay, new names"], arms["replay, new names"]),
    }
    return Findings({name: keeping(arm, "invalid_calls", "text_loss") for name, arm in arms.items()}, effects)
