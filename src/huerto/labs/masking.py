"""Does a policy learn more when a mask allows it only valid calls?"""

from huerto.labs.bench import Bench
from huerto.labs.figures import keeping
from huerto.labs.findings import Findings


def run(bench: Bench) -> Findings:
    masked, free = bench.rl(), bench.rl(mask=False)
    arms = {
        "masked": masked,
        "masked, played free": bench.measure(masked.policy, mask=False),
        "free": free,
        "free, played masked": bench.measure(free.policy, mask=True),
    }
    effects = {
        "the mask in training and in play": bench.effect(free, masked),
        "the mask in training, played masked": bench.effect(arms["free, played masked"], masked),
        "the mask in training, played free": bench.effect(free, arms["masked, played free"]),
    }
    return Findings(
        {name: keeping(arm, "invalid_calls") for name, arm in arms.items()}, effects, "invalid_calls"
    )
