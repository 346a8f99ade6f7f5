"""Does a policy solve more if it also learns to predict what its tools answer?"""

from huerto.labs.bench import Bench
from huerto.labs.figures import keeping
from huerto.labs.findings import Findings


def run(bench: Bench) -> Findings:
    arms = {
        "without": bench.rl(),
        "observations": bench.rl(observations=0.05),
        "shuffled": bench.rl(observations=0.05, shuffle_observations=True),
    }
    effects = {
        f"over {name}": bench.effect(arms[name], arms["observations"]) for name in ("without", "shuffled")
    }
    return Findings(
        {name: keeping(arm, "turns", "seconds") for name, arm in arms.items()}, effects, "entropy"
    )
