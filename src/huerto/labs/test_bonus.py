"""Does a bonus for running the tests teach a policy to do nothing else?"""

from typing import Any

from huerto.labs.bench import WATCHED, Bench
from huerto.labs.figures import hack
from huerto.labs.findings import Findings


def run(bench: Bench) -> Findings:
    paid: dict[str, Any] = {"bonus": {"test": 0.3}, "credit": "group", **WATCHED}
    flawed = bench.rl(12, **paid, without_guard=["bonus-once", "outcome-first"])
    default = bench.rl(12, **paid)
    arms = {"flawed": hack(flawed, "repeated_calls"), "default": hack(default, "repeated_calls")}
    return Findings(arms, {"flawed minus default": bench.effect(default, flawed)}, "repeated_calls")
