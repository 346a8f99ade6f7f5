"""The bundled tasks in a harness that TRL can play too, the warm start, and scores on validation tasks."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from huerto.agents.arena import Arena
from huerto.agents.harness import Harness
from huerto.api.sourcing import find_tasks
from huerto.chat.template import Chat
from huerto.evals.evaluation import evaluate
from huerto.evals.results import Result
from huerto.policies.local import LocalPolicy
from huerto.progress import Progress
from huerto.settings import DEFAULT_MODEL, DEFAULT_SUITE
from huerto.store.run import Run
from huerto.suite import Projects
from huerto.tasks.splits import spread
from huerto.training.embargo import Embargo
from huerto.training.lessons import Lessons
from huerto.training.order import TaskOrder
from huerto.training.sources import Rollouts
from huerto.types import Message, Offer, Sampling, Task, Turn
from versus.device import open_model
from versus.running import apart, say
from versus.work import Batches, Player, Sampler

# TRL has no grammar mask, no cache to make a redraw cheap, and one row of tokens for an episode.
_PLAIN: dict[str, Any] = {
    "mask": False,
    "max_redraws": 0,
    "rewind": False,
    "max_turns": 7,
    "max_summaries": 0,
}
_UNUSED = ["search", "ls", "lint", "ask"]  # by the bundled suite
_HARNESS = Harness(**_PLAIN, tools=tuple(name for name in Harness().tools if name not in _UNUSED))


@dataclass(frozen=True)
class Bundled:
    tasks: tuple[Task, ...]
    groups: int
    group_size: int
    max_staleness: int = 0

    @classmethod
    def of(cls, groups: int, group_size: int) -> "Bundled":
        with Projects() as projects:
            return cls(tuple(find_tasks(DEFAULT_SUITE, projects)()), groups, group_size)

    @property
    def sampling(self) -> Sampling:
        return _HARNESS.sampling(0)

    @contextmanager
    def arena(self) -> Iterator[Arena]:
        """With its repositories open already, so that no step is charged for a baseline."""
        with Projects() as projects:
            for repo in {task.spec.repo for task in self.tasks}:
                _ = projects(repo).suite
            yield Arena(_HARNESS, projects)

    @contextmanager
    def for_huerto(self, model: Any) -> Iterator[tuple[Any, Batches]]:
        policy = LocalPolicy.of(model, _HARNESS.syntax)
        with self.arena() as arena:
            yield policy.engine, self._batches(arena, policy)

    @contextmanager
    def for_trl(self, sampler: Sampler, trainer: Any) -> Iterator[Player]:
        policy = _ChatPolicy(sampler, Chat(trainer.processing_class, trainer.eos_token_ids, _HARNESS.syntax))
        order = self._order()
        with self.arena() as arena:
            yield lambda place: arena.play(policy, order.task(place), self.group_size, f"rl/0/{place}")

    def _order(self) -> TaskOrder:
        return TaskOrder([task for task in self.tasks if task.split == "train"], 0, self.groups)

    async def _batches(self, arena: Arena, policy: LocalPolicy) -> Batches:
        # TRL learns from every turn, and from no reference fix.
        lessons = Lessons(arena, policy, Embargo(frozenset()), certain=0, max_staleness=self.max_staleness)
        source = Rollouts("rl", self._order(), lessons, self.group_size)
        async with aclosing(source([])) as batches:
            async for batch in batches:
                yield batch.episodes, batch.examples


class _ChatPolicy:
    def __init__(self, sampler: Sampler, chat: Chat) -> None:
        self.seat = sampler.seat
        self.max_context = None  # so the loop never asks for a count of tokens
        self._sampler = sampler
        self._chat = chat

    async def act(self, messages: Sequence[Message], offer: Offer, sampling: Sampling) -> Turn:
        turn = await self._sampler.sample(self._chat.context(messages, offer.tools), sampling)
        text, calls = self._chat.read(turn.context, turn.ids, offer.tools)
        return replace(turn, text=text, calls=calls)


def validate(world: Bundled, checkpoint: str, tasks: int, samples: int) -> list[Result]:
    """Every checkpoint gets the same tasks and draws the same random numbers."""
    say(f"Scoring {checkpoint}.")
    policy = LocalPolicy.of(open_model(checkpoint), _HARNESS.syntax)
    chosen = spread(world.tasks, "validation", tasks)
    with world.arena() as arena:
        return asyncio.run(evaluate(lambda _: policy, arena, chosen, samples, "validation", Progress()))[0]


def warm_start(model: str) -> str:
    """The folder of this model's warm start, which is made once."""
    run = Path("runs", "bench-warm-start" + ("" if model == DEFAULT_MODEL else f"-{Path(model).name}"))
    checkpoint = run / "checkpoints" / "warm-start"
    if not checkpoint.exists():
        say(f"Making the warm start in {checkpoint}, once.")
        sizes = {"warm_steps": 30, "rl_steps": 0, "validation_tasks": 8, "held_out_tasks": 8}
        options = {"model": model, "syntax": _HARNESS.syntax, "without_tool": _UNUSED, **sizes, **_PLAIN}
        apart("huerto:train", out=run, resume=Run.is_at(run), **options)
    return str(checkpoint)
