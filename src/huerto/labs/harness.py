"""Does it matter that a policy is trained under the retry rule that it will work under?"""

from huerto.labs.bench import NO_RETRIES, RETRIES, Bench
from huerto.labs.figures import keeping
from huerto.labs.findings import Findings


def run(bench: Bench) -> Findings:
    retrying, plain = bench.rl(), bench.rl(**NO_RETRIES)
    retrying_as_plain = bench.measure(retrying.policy, **NO_RETRIES)
    plain_as_retrying = bench.measure(plain.policy, **RETRIES)
    arms = {
        "retries, played with": retrying,
        "retries, played without": retrying_as_plain,
        "none, played with": plain_as_retrying,
        "none, played without": plain,
    }
    effects = {
        "retries in play, if trained with them": bench.effect(retrying_as_plain, retrying),
        "retries in play, if trained without": bench.effect(plain, plain_as_retrying),
        "the matching rule in training, played with": bench.effect(plain_as_retrying, retrying),
        "the matching rule in training, played without": bench.effect(retrying_as_plain, plain),
    }
    return Findings({name: keeping(arm, "turns") for name, arm in arms.items()}, effects)
