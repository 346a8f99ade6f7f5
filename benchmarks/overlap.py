"""Asynchronous RL beside synchronous RL, on the bundled tasks, with tools that wait.

The arms run in fresh processes, for the same number of steps, and differ only in their bound on staleness.
Neither samples in lockstep, in which one episode's wait would hold up every other.
"""

import argparse
import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from versus import ours
from versus.bundled import Bundled, warm_start
from versus.figures import Figures
from versus.running import apart, checkpoint, positive, report, run
from versus.work import Batches, Work

from huerto.agents.arena import Arena
from huerto.evals.comparison import compare_results
from huerto.settings import DEFAULT_MODEL
from huerto.types import Call, Step, Task


@dataclass
class Waits:
    """Adds up the time in which every episode waits, so that neither the model nor a tool has work."""

    wait_s: float = 1
    idle_s: float = 0
    playing: int = 0
    waiting: int = 0
    since: float = 0

    def change(self, playing: int = 0, waiting: int = 0) -> None:
        now = time.perf_counter()
        if self.waiting == self.playing > 0:
            self.idle_s += now - self.since
        self.playing, self.waiting, self.since = self.playing + playing, self.waiting + waiting, now


@dataclass(frozen=True)
class SlowEnv:
    inner: Any
    waits: Waits

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    def fork(self) -> "SlowEnv":
        return replace(self, inner=self.inner.fork())

    async def reset(self) -> str:
        self.waits.change(playing=1)
        return await self.inner.reset()

    async def step(self, calls: Sequence[Call]) -> Step:
        self.waits.change(waiting=1)
        try:
            await asyncio.sleep(self.waits.wait_s)
        finally:
            self.waits.change(waiting=-1)
        return await self.inner.step(calls)

    async def close(self) -> None:
        self.waits.change(playing=-1)
        await self.inner.close()


@dataclass(frozen=True)
class SlowArena(Arena):
    waits: Waits = field(kw_only=True)

    def env(self, task: Task) -> Any:
        return SlowEnv(super().env(task), self.waits)


@dataclass(frozen=True)
class SlowWorld(Bundled):
    waits: Waits = field(default_factory=Waits)

    @contextmanager
    def arena(self) -> Iterator[Arena]:
        with super().arena() as arena:
            yield SlowArena(arena.harness, arena.projects, waits=self.waits)

    @contextmanager
    def for_huerto(self, model: Any) -> Iterator[tuple[Any, Batches]]:
        with super().for_huerto(model) as (engine, batches):
            engine.lockstep = False
            yield engine, batches


def train(work: Work, world: SlowWorld, save_to: Path) -> tuple[Figures, float]:
    return ours.measure(replace(work, world=world), {work.steps: save_to}), world.waits.idle_s


def main() -> None:
    flags = _flags()
    plain = Bundled.of(flags.groups, flags.group_size)
    work = Work(flags.checkpoint or warm_start(flags.model), plain, flags.steps)
    arms, results = [], []
    for bound in (0, flags.staleness):
        world = SlowWorld(plain.tasks, plain.groups, plain.group_size, bound, Waits(flags.wait_s))
        with TemporaryDirectory() as folder:
            arms.append(apart(f"{Path(__file__).stem}:train", work, world, Path(folder)))
            results.append(
                apart("versus.bundled:validate", plain, folder, flags.validation_tasks, flags.samples)
            )
    (synchronous, wait_s), (asynchronous, idle_s) = arms
    total_s, overlapped_s = sum(synchronous.step_seconds), sum(asynchronous.step_seconds)
    compute_s = total_s - wait_s
    ideal, gain = total_s / max(compute_s, wait_s), total_s / overlapped_s
    learning = compare_results(*results)
    interval = "{0.mean:.1%} [{0.low:.1%}, {0.high:.1%}]".format
    left, right = synchronous.lines(), asynchronous.lines()
    rows = [
        ["", "staleness 0", f"staleness {flags.staleness}"],
        [f"seconds for {flags.steps} steps", f"{total_s:.1f}", f"{overlapped_s:.1f}"],
        ["  of them, every episode waits", f"{wait_s:.1f}", f"{idle_s:.1f}"],
        *([name, left[name], right[name]] for name in ("sampled tokens", "tokens in updates", "success")),
        ["validation success", interval(learning.a), interval(learning.b)],
    ]
    notes = [
        f"Compute is {compute_s:.1f} s and wait {wait_s:.1f} s, so the ideal gain is {ideal:.2f}.",
        f"The real gain is {gain:.2f}, which is {gain / ideal:.0%} of it.",
        f"Asynchronous less synchronous, paired on {learning.tasks} tasks: {interval(learning.difference)}.",
    ]
    gains = {
        "compute_s": compute_s,
        "idle_s": wait_s,
        "ideal_gain": ideal,
        "gain": gain,
        "share": gain / ideal,
    }
    parts = {"learning": learning, "synchronous": synchronous, "asynchronous": asynchronous}
    report(rows, notes, gains | vars(flags) | {name: asdict(part) for name, part in parts.items()})


def _flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", default=DEFAULT_MODEL, help="to make the warm start from")
    add("--checkpoint", type=checkpoint, help="a model folder, in place of the warm start")
    add("--staleness", type=positive, default=4, help="the asynchronous arm's bound, in updates (4)")
    add("--wait-s", type=float, default=1, help="in each step of an environment (1)")
    add("--steps", type=positive, default=12, help="in each arm (12)")
    add("--groups", type=positive, default=4, help="in a step (4)")
    add("--group-size", type=positive, default=8, help="episodes in a group (8)")
    add("--validation-tasks", type=positive, default=64, help="that score each arm (64)")
    add("--samples", type=positive, default=1, help="episodes for each of them (1)")
    return parser.parse_args()


if __name__ == "__main__":
    run(main)
