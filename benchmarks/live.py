"""The live loop with ten simulated users over HTTP, and then one A/B test of the last version and the first.

The users' bugs, the gate's and the A/B test's lie in different functions. The users work without a pause
while the loop waits for them, and send a request every ten seconds while it updates or runs the gate.
"""

import argparse
import json
import random
import secrets
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from statistics import fmean, quantiles

import httpx
from team.gateway import gateway
from team.users import LATEST_S, tell, visit

from huerto.stats import estimate_difference
from huerto.suite import Projects
from huerto.tasks import read_tasks, write_tasks

USERS = 10
LOOP = ["--cycle-episodes", 192, "--canary-stints", 32, "--quiet-seconds", 5, "--judge", "none"]
AGENT = f"{sys.executable} -S {Path(__file__).parent / 'team/agent.py'} {{task}}"
_LULL_S = 10 * USERS


def learn(flags, projects, tasks, keys):
    clusters = sorted({task.cluster for task in tasks if task.split == "train"})
    gated = set(random.Random(0).sample(clusters, len(clusters) // 3))
    write_tasks(flags.out / "gate.jsonl", [t for t in tasks if t.split == "validation" or t.cluster in gated])
    theirs = [task for task in tasks if task.split == "train" and task.cluster not in gated]
    arguments = [flags.policy, "--learn", "--out", flags.out / "run", "--keys", flags.out / "keys", *LOOP]
    arguments += [
        "--tasks",
        flags.out / "gate.jsonl",
        "--agent",
        AGENT,
        "--agent-jobs",
        32,
        "--temperature",
        1,
    ]
    wanted, over, visits = threading.Event(), threading.Event(), []
    with gateway(*arguments, *flags.more) as url, httpx.Client(timeout=60) as client:

        def work(key):
            dice = random.Random(f"{flags.seed}/{keys.index(key)}")
            while not over.is_set():
                visits.append(seen := visit(projects, dice.choice(theirs), url, key, dice))
                tell(seen, url, key, dice, client)
                wanted.wait(dice.expovariate(1 / _LULL_S))

        began, status = time.time(), {}
        with ThreadPoolExecutor(USERS) as threads:
            users = [threads.submit(work, key) for key in keys]
            try:
                while time.time() - began < 60 * flags.minutes and not any(user.done() for user in users):
                    status = client.get(f"{url}/status", headers={"x-api-key": keys[0]}).json()
                    wanted.set() if status["loop"]["stage"] in ("collecting", "canary") else wanted.clear()
                    if sum(d["action"] == "promoted" for d in status["decisions"]) == flags.promotions:
                        break
                    time.sleep(1)
            finally:
                over.set()
                wanted.set()
            for user in users:
                user.result()
        time.sleep(LATEST_S)
    timeline = [
        {
            "minute": round((d["at"] - began) / 60, 1),
            **{key: d[key] for key in ("candidate", "action", "reason")},
        }
        for d in status["decisions"]
    ]
    return {"episodes": len(visits), "promoted": status["promoted"], "decisions": timeline}


def ab_test(flags, projects, tasks, last):
    """Each held-out bug goes to both versions, as often, and both are under the same load."""
    held_out = [task for task in tasks if task.split == "held_out"] * flags.samples
    with gateway(flags.out / "run") as url, ThreadPoolExecutor(USERS) as threads:

        def play(model):
            return list(
                threads.map(
                    lambda n: visit(projects, held_out[n], url, "none", random.Random(f"{model}/{n}"), model),
                    range(len(held_out)),
                )
            )

        arms = {model: play(model) for model in ("base", last)}
    clusters, found = [task.cluster for task in held_out], {"episodes_an_arm": len(held_out)}
    for name in ("kept", "dissatisfied"):
        old, new = ([getattr(seen, name) for seen in arm] for arm in arms.values())
        difference = estimate_difference([b - a for a, b in zip(old, new, strict=True)], clusters)
        found[name] = {"first": fmean(old), "last": fmean(new), "difference": asdict(difference)}
    cuts = {model: quantiles([seen.seconds for seen in arm], n=20) for model, arm in arms.items()}
    return found | {"seconds": {model: {"median": each[9], "p95": each[18]} for model, each in cuts.items()}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", help="the model to begin from")
    parser.add_argument("tasks", type=Path, help="a run's tasks.jsonl")
    parser.add_argument("--out", type=Path, default=Path("runs/team"))
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--promotions", type=int, help="stop after so many")
    parser.add_argument("--samples", type=int, default=2, help="of each bug in the A/B test")
    parser.add_argument("--seed", type=int, default=0)
    flags, flags.more = parser.parse_known_args()
    flags.out.mkdir(parents=True)
    keys, tasks = [secrets.token_hex(16) for _ in range(USERS)], read_tasks(flags.tasks)
    (flags.out / "keys").write_text("".join(f"user{n} {key}\n" for n, key in enumerate(keys)))
    with Projects() as projects:
        print(json.dumps(loop := learn(flags, projects, tasks, keys), indent=1), flush=True)
        if loop["promoted"] != "base":
            print(json.dumps(ab_test(flags, projects, tasks, loop["promoted"]), indent=1))


if __name__ == "__main__":
    main()
