"""How often the real gate and canary ship a simulated candidate, at the sizes of live.py.

Tasks differ much in difficulty, a candidate is better on some and worse on others, and the versions share no
random numbers. Ten users differ in what they keep. The canary is looked at after every four episodes.
"""

import argparse
import json
from dataclasses import replace

import numpy as np
from team.users import COMPLAINS, MISTAKES, SILENT

from huerto.evals.results import Result
from huerto.live import canary
from huerto.live.gate import finding
from huerto.settings import ServeSettings
from huerto.store.traffic import Summary, Use

USERS, BEFORE = 10, 240
_POOL = 20_000
_UNEVEN = 0.7  # of a candidate's change on a task, in logits


def chances(rate, effect, dice):
    """Of the incumbent and the candidate on each task, whose means are exactly as asked."""

    def shifted(logits, mean):
        low, high = -20.0, 20.0
        for _ in range(50):
            found = 1 / (1 + np.exp(-logits - (middle := (low + high) / 2)))
            low, high = (middle, high) if found.mean() < mean else (low, middle)
        return found

    logits = dice.normal(0, 2.5, _POOL)
    return shifted(logits, rate), shifted(logits + dice.normal(0, _UNEVEN, _POOL), rate + effect)


def gate(pool, s, dice):
    tasks = dice.choice(_POOL, s.gate_tasks)
    results = {
        name: [
            Result(str(n), bool(dice.random() < pool[side][task]))
            for n, task in enumerate(tasks)
            for _ in range(s.gate_samples)
        ]
        for name, side in (("candidate", 1), ("incumbent", 0))
    }
    return finding("candidate", results, s.margin)


def survives(pool, s, dice):
    leanings, summary = dice.uniform(0.7, 1.3, USERS), Summary(1, False, False, True, None)

    def use(user, stint, is_new):
        works = bool(dice.random() < pool[int(is_new)][dice.integers(_POOL)] * leanings[user])
        told = (float(works != (dice.random() < MISTAKES)), bool(dice.random() < COMPLAINS[works]))
        own = replace(summary, reply_s=dice.lognormal(0, 0.4), is_invalid=bool(dice.random() < 0.02))
        version = "candidate" if is_new else "incumbent"
        return Use(
            "",
            str(user),
            version,
            stint,
            0,
            0,
            *((None, None) if dice.random() < SILENT else told),
            None,
            own,
        )

    before = [use(user, "", False) for user in dice.integers(USERS, size=BEFORE)]
    trial = replace(
        canary.plan("candidate", before, s.canary_share, s.canary_stints), salt=str(dice.random())
    )
    uses, begun = [], [0] * USERS
    while True:
        for user in dice.integers(USERS, size=4):
            uses.append(use(user, *canary.draw(trial, str(user), begun[user])))
            begun[user] += 1
        if (look := canary.look(trial, uses, before)).harms or look.share_done == 1:
            return not look.harms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--rate", type=float, default=0.25, help="the incumbent's success")
    parser.add_argument("--effects", type=float, nargs="+", default=[0, -0.05, 0.1])
    parser.add_argument("--canary-stints", type=int, default=32)
    flags = parser.parse_args()
    s, dice = ServeSettings(canary_stints=flags.canary_stints), np.random.default_rng(0)
    for effect in flags.effects:
        pool = chances(flags.rate, effect, dice)
        rows = [
            ((found := gate(pool, s, dice)).is_better, found.passed, survives(pool, s, dice))
            for _ in range(flags.trials)
        ]
        better, passed, survived = np.array(rows).T
        shares = {
            "called_better": better,
            "gate_passes": passed,
            "canary_passes": survived,
            "ships": passed & survived,
        }
        print(
            json.dumps({"effect": effect} | {name: each.mean() for name, each in shares.items()}), flush=True
        )


if __name__ == "__main__":
    main()
