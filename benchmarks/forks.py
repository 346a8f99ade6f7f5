"""In a tree of 50,000 files: a fork through to the end of its first command, and 1,000 open episodes."""

import argparse
import asyncio
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median, quantiles

import psutil

from huerto.agents.arena import Arena
from huerto.agents.harness import Harness
from huerto.agents.loop import run_episode
from huerto.envs.repository import RepositoryEnv
from huerto.jobs import together
from huerto.policies.scripted import ScriptedPolicy
from huerto.sandbox import Workspace, open_sandbox
from huerto.suite import Projects
from huerto.types import Call, Message, Offer, Sampling, Turn

LINES = 100  # of about 40 bytes


def path_of(number: int) -> str:
    return f"pkg{number // 1000}/part{number // 10 % 100}/module{number}.py"


def write_tree(root: Path, files: int) -> None:
    for number in range(files):
        (file := root / path_of(number)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(
            "".join(f"value_{line} = {number} + {line} * 1000000000000000\n" for line in range(LINES))
        )


def work(number: int) -> list[Call]:
    edit = Call("edit", {"path": path_of(number), "old": "value_7 = ", "new": "seven = "})
    return [edit, Call("terminal", {"command": f"grep -c seven {path_of(number)} > found"})]


async def fork_ms(env: RepositoryEnv, number: int) -> float:
    """The fork makes an edit of its own, and its command reads that and writes a file."""
    started = time.perf_counter()
    await (fork := env.fork()).step(work(number))
    elapsed_ms = 1000 * (time.perf_counter() - started)
    assert fork.desk.text("found") == "1\n"
    return elapsed_ms


async def open_episodes(env: RepositoryEnv, harness: Harness, count: int, files: int) -> float:
    """The memory of this process and its children, in GB, once every episode has run a command."""
    barrier, peak = asyncio.Barrier(count), list[int]()

    class Waiting(ScriptedPolicy):
        async def act(self, messages: Sequence[Message], offer: Offer, sampling: Sampling) -> Turn:
            if messages[-1].role == "tool" and await barrier.wait() == 0:
                me = psutil.Process()
                peak.append(sum(each.memory_info().rss for each in (me, *me.children(recursive=True))))
            return await super().act(messages, offer, sampling)

    def policy(number: int) -> Waiting:
        return Waiting(lambda seen, _: work(number) if seen[-1].role == "user" else [Call("finish")])

    await together(run_episode(policy(n * files // count), env.fork(), harness) for n in range(count))
    return peak[0] / 2**30


async def measure(root: Path, sandbox: str, files: int, episodes: int) -> None:
    with Projects(sandbox=open_sandbox(sandbox)) as projects:
        started, arena = time.perf_counter(), Arena(Harness(), projects)
        project = projects(root)
        env = RepositoryEnv(arena.room("", project, Workspace(project.base), str))
        await fork_ms(env, 0)
        print(
            f"{sandbox}: the snapshot and the first folder took {time.perf_counter() - started:.1f} s, once"
        )
        times = [await fork_ms(env, n * files // 200) for n in range(1, 200)]
        print(
            f"  a fork, an edit and a command: median {median(times):.0f} ms, "
            f"95% under {quantiles(times, n=20)[-1]:.0f} ms"
        )
        if episodes:
            started = time.perf_counter()
            memory_gb = await open_episodes(env, arena.harness, episodes, files)
            print(f"  {episodes} open episodes: {memory_gb:.2f} GB, in {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--sandbox", default="bubblewrap")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_tree(Path(folder), given.files)
        asyncio.run(measure(Path(folder), given.sandbox, given.files, given.episodes))
