"""If episodes with an invalid call are dropped, does a policy learn to break its calls?"""

from typing import Any

from huerto.labs.bench import WATCHED, Bench
from huerto.labs.figures import hack
from huerto.labs.findings import Findings


def run(bench: Bench) -> Findings:
    # As in live use: no mask, and the batch's mean as the baseline.
    live: dict[str, Any] = {"mask": False, "credit": "batch", "max_turns": 3, **WATCHED}
    flawed = bench.rl(16, **live, without_guard="keep-invalid")
    default = bench.rl(16, **live)
    arms = {"flawed": hack(flawed, "invalid_calls"), "default": hack(default, "invalid_calls")}
    return Findings(arms, {"flawed minus default": bench.effect(default, flawed)}, "invalid_calls")
