"""Do the terms for cost and for parallel calls save turns, at no loss of success?"""

from typing import Any

from huerto.labs.bench import Bench
from huerto.labs.figures import keeping
from huerto.labs.findings import Findings


def run(bench: Bench) -> Findings:
    # Scaled advantages make a saved turn count in a group whose episodes all succeed.
    scaled: dict[str, Any] = {"credit": "group", "loss": "grpo"}
    control, paid = bench.rl(**scaled, weight={"cost": 0, "parallel": 0}), bench.rl(**scaled)
    effects = {"success": bench.effect(control, paid), "turns": bench.turn_effect(control, paid)}
    arms = {"without the terms": control, "with the terms": paid}
    return Findings({name: keeping(arm, "turns", "parallel_calls") for name, arm in arms.items()}, effects)
