"""The gateway under load.

overhead  what HTTP, the dialect, joining, the template and recording add to the engine's own time
versus    tokens a second on multi-turn traffic, beside `transformers serve`
learning  first-token time while idle and while learning; then 64 clients through a promotion and a rollback
kills     kill -9 at random moments of the cycle, under traffic
harm      the gate's decision on checkpoints that you give
"""

import argparse
import json
import queue
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import median, quantiles

import httpx
from team.gateway import free_port, gateway, started

import huerto
from huerto.settings import DEFAULT_MODEL
from huerto.store.releases import Releases, decisions
from huerto.store.run import Run
from huerto.store.traffic import Traffic

CODE = "".join(path.read_text() for path in sorted(Path(huerto.__file__).parent.glob("bundled/repair/*.py")))
SYSTEM = {"role": "system", "content": f"You review code. The house style is this:\n{CODE[:800]}"}
CLIENT = httpx.Client(timeout=900, limits=httpx.Limits(max_connections=None))
QUICK = ["--learn", "--quiet-seconds", 0, "--canary-stints", 16, "--judge", "none", "--gate-samples", 1]


def question(dice, chars=200):
    at = dice.randrange(len(CODE) - chars)
    return {"role": "user", "content": f"Explain at length:\n{CODE[at : at + chars]}"}


def complete(url, messages, tokens, model="auto", **fields):
    body = {"model": model, "messages": messages, "max_tokens": tokens, "temperature": 0.7, "stream": False}
    return CLIENT.post(f"{url}/chat/completions", json=body | fields).raise_for_status().json()


def talk(url, seed, turns, tokens, model="auto", chars=200, **fields):
    """Yields each reply of one conversation."""
    dice, messages = random.Random(seed), [SYSTEM]
    for _ in range(turns):
        messages.append(question(dice, chars))
        yield (reply := complete(url, messages, tokens, model, **fields))
        messages.append({"role": "assistant", "content": reply["choices"][0]["message"]["content"]})


def tell(url, id, kept):
    CLIENT.post(f"{url}/feedback", json={"id": id, "kept": kept}).raise_for_status()


def status(url):
    return CLIENT.get(f"{url}/status").json()


def spread_ms(seconds):
    return {"n": len(seconds), "median": 1e3 * median(seconds), "p95": 1e3 * quantiles(seconds, n=20)[18]}


def overhead(flags, folder):
    from huerto.engine.engine import Engine

    sample, inside, urls, stop, found = Engine.sample, [], queue.Queue(), threading.Event(), {}

    async def timed(*arguments, **options):
        began = time.perf_counter()
        turn = await sample(*arguments, **options)
        inside.append(time.perf_counter() - began)
        return turn

    Engine.sample = timed
    with ThreadPoolExecutor(1) as thread:
        thread.submit(
            huerto.serve, flags.policy, port=0, record=True, out=folder / "run", ready=urls.put, stop=stop
        )
        connection = HTTPConnection(urls.get(timeout=120).removeprefix("http://"))
        for name, talks, turns, chars in (("4 turns", 15, 4, 200), ("40 turns", 1, 40, 400)):
            added = []
            for dice, messages in ((random.Random(f"{name}{seed}"), [SYSTEM]) for seed in range(talks)):
                for _ in range(turns):
                    messages.append(question(dice, chars))
                    body = json.dumps({"model": "auto", "messages": messages, "max_tokens": 2}).encode()
                    time.sleep(0.02)
                    began = time.perf_counter()
                    connection.request(
                        "POST", "/v1/chat/completions", body, {"Content-Type": "application/json"}
                    )
                    reply = connection.getresponse().read()
                    added.append(time.perf_counter() - began - inside[-1])
                    messages.append(json.loads(reply)["choices"][0]["message"])
            found[name] = spread_ms(added)
        stop.set()
    return found


def versus(flags, folder):
    def rate(url, model):
        list(talk(url, "warm", 1, 4, model))
        began = time.monotonic()
        with ThreadPoolExecutor(flags.clients) as threads:
            talks = list(threads.map(lambda seed: list(talk(url, seed, 4, 32, model)), range(flags.clients)))
        tokens = sum(reply["usage"]["completion_tokens"] for each in talks for reply in each)
        return {"tokens": tokens, "a_second": tokens / (time.monotonic() - began)}

    with gateway(flags.policy, "--dtype", flags.dtype) as url:
        found = {"huerto": rate(url, "auto")}
    for more in ([], ["--continuous-batching"]):
        argv = [
            Path(sys.executable).with_name("transformers"),
            "serve",
            flags.policy,
            "--dtype",
            flags.dtype,
            *more,
        ]
        with started([*argv, "--host", "127.0.0.1"], port := free_port(), "/health"):
            try:
                found[" ".join(["transformers", *more])] = rate(f"http://127.0.0.1:{port}/v1", flags.policy)
            except httpx.HTTPError as error:
                found[" ".join(["transformers", *more])] = repr(error)
    return found


def first_token_s(url, dice):
    body = {"model": "auto", "messages": [SYSTEM, question(dice)], "max_tokens": 1, "stream": True}
    time.sleep(dice.uniform(0.2, 1))
    began = time.perf_counter()
    with CLIENT.stream("POST", f"{url}/chat/completions", json=body) as response:
        next(line for line in response.iter_lines() if '"finish_reason":"' in line.replace(" ", ""))
    return time.perf_counter() - began


def learning(flags, folder):
    """The learning rate is too low to do harm, so that there is a promotion to go through."""
    sizes = ["--cycle-episodes", 64, "--gate-tasks", 32, "--margin", 0.12, "--learning-rate", 1e-8]
    dice, times = random.Random(0), {"idle": [], "updating": [], "gate": []}
    with (
        gateway(flags.policy, *QUICK, *sizes, "--out", folder / "run") as url,
        ThreadPoolExecutor(64) as threads,
    ):
        times["idle"] = [first_token_s(url, dice) for _ in range(61)][1:]
        for number, [reply] in enumerate(list(threads.map(lambda n: list(talk(url, n, 1, 8)), range(64)))):
            tell(url, reply["id"], number % 2)
        while not (now := status(url))["decisions"]:
            times.get(now["loop"]["stage"], []).append(first_token_s(url, dice))
        assert now["decisions"][0]["action"] == "canary", now
        stop, replies = threading.Event(), Counter()

        def use(user):
            for seed in count():
                if stop.is_set():
                    return
                try:
                    seen = list(talk(url, f"{user}/{seed}", 2, 4, chars=40, user=f"user{user}"))
                    tell(url, seen[0]["id"], 1)
                    replies[" then ".join(reply["model"] for reply in seen)] += 1
                except httpx.HTTPError:
                    replies["failed"] += 1

        users = [threads.submit(use, user) for user in range(64)]
        while status(url)["candidate"]:
            time.sleep(0.5)
        time.sleep(15)
        withdrawn = huerto.rollback(folder / "run").candidate
        time.sleep(15)
        stop.set()
        for user in users:
            user.result()
        actions = [decision["action"] for decision in status(url)["decisions"]]
    return {
        "first_token_ms": {stage: spread_ms(each) for stage, each in times.items()},
        "decisions": actions,
        "withdrawn": withdrawn,
        "conversations": {"failed": 0, **replies},
    }


def kills(flags, folder):
    sizes = ["--cycle-episodes", 16, "--gate-tasks", 16, "--margin", 0.2, "--learning-rate", 1e-8]
    argv = [sys.executable, "-m", "huerto", "serve", flags.policy, *QUICK, *sizes, "--out", folder / "run"]
    dice, told, stages, wrong_starts, promoted = random.Random(0), {}, Counter(), 0, "base"

    def use(url, seed):
        with suppress(httpx.TransportError):
            for number in count():
                [reply] = talk(url, f"{seed}/{number}", 1, 2, chars=40, user=f"user{number % 10}")
                tell(url, reply["id"], kept := random.random() / 10 + 0.9)
                told[reply["id"]] = kept
                time.sleep(0.5)

    for life in range(flags.kills):
        with started([*argv, *flags.more], port := free_port()) as process, ThreadPoolExecutor(2) as threads:
            url = f"http://127.0.0.1:{port}/v1"
            wrong_starts += (
                complete(url, [question(dice, 10)], 1)["model"] != promoted and not status(url)["candidate"]
            )
            users = [threads.submit(use, url, f"{life}/{n}") for n in range(2)]
            time.sleep(dice.uniform(1, flags.life))
            stages[status(url)["loop"]["stage"]] += 1
            process.kill()
        for user in users:
            user.result()
        with Run.open(folder / "run") as run:
            promoted, made = Releases.of(run).promoted, decisions(run)
    with Traffic.open(folder / "run") as traffic:
        kept = {
            record.id: use.kept for use in traffic.between(0, time.time()) for record in traffic.records(use)
        }
        updates = {d.candidate: d.evidence["update"]["episodes"] for d in made if "update" in d.evidence}
        claimed = {name: len(traffic.claimed(int(name.removeprefix("live-")))) for name in updates}
    return {
        "killed_in": stages,
        "acknowledged": len(told),
        "lost": sum(kept.get(id) != value for id, value in told.items()),
        "trained": updates,
        "claimed": claimed,
        "decisions": [f"{d.candidate} {d.action}" for d in made],
        "started_on_another_version": wrong_starts,
    }


def harm(flags, folder):
    """A cycle takes a checkpoint that it finds as its candidate."""
    found = {}
    for number, checkpoint in enumerate(flags.checkpoints):
        out = folder / str(number)
        with gateway(flags.policy, *QUICK, "--cycle-episodes", 1, "--out", out, *flags.more) as url:
            shutil.copytree(checkpoint, out / "checkpoints/live-1")
            tell(url, complete(url, [question(random)], 1)["id"], 1)
            while not (made := status(url)["decisions"]):
                time.sleep(1)
        found[checkpoint] = f"{made[0]['action']}: {made[0]['reason']}"
    return found


def main():
    works = {work.__name__: work for work in (overhead, versus, learning, kills, harm)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", choices=works)
    parser.add_argument("--policy", default=DEFAULT_MODEL, help="the last three need a trained run")
    parser.add_argument("--checkpoints", nargs="+")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--life", type=float, default=50, help="the most seconds before a kill")
    parser.add_argument("--dtype", default="float32")
    flags, flags.more = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(works[flags.work](flags, Path(folder)), indent=1))


if __name__ == "__main__":
    main()
