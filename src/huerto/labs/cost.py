"""Do the terms for cost and for parallel calls save turns, at no loss of success?"""

from huerto.labs.bench import Bench, keeping
from huerto.labs.findings import Findings


def run(bench: Bench) -> Findings:
    control, paid = bench.rl(12, weight={"cost": 0, "parallel": 0}), bench.rl(12)
    effects = {"success": bench.effect(control, paid), "turns": bench.turn_effect(control, paid)}
    arms = {"without the terms": control, "default": paid}
    return Findings({name: keeping(arm, "turns", "parallel_calls") for name, arm in arms.items()}, effects)
