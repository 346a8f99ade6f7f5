"""Plain text to learn from: a repository's code, less all that validation and held-out tasks are about."""

import random
import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from huerto.agents.arena import Arena
from huerto.learner.examples import imitate
from huerto.sandbox import Workspace
from huerto.suite.layout import looks_like_test_file
from huerto.tasks import project_of
from huerto.tasks.shapes import shapes
from huerto.tasks.splits import split_by_name
from huerto.tasks.wrappers import repositories
from huerto.tools.desk import Desk, ToolError
from huerto.tools.symbols import symbols
from huerto.training.batches import Batch
from huerto.training.embargo import Embargo
from huerto.training.order import Steps
from huerto.types import Example, Task, Turn

_PIECE_TOKENS = 256
_MAX_FILE_CHARS = 1_000_000
_BLANKS = re.compile(r"\n{4,}")


def split_code(tasks: Sequence[Task], arena: Arena, embargo: Embargo) -> tuple[list[str], Embargo]:
    """The Python files of the training tasks' repositories, but for tests, which give behaviour away.
    Also the lines that stand only in what is cut.

    A function is cut if it is not for training, has the shape of one that is not, or shares a line with one.
    Its split goes by its name where no task gives it, since a later set of tasks may hold it out.
    """
    splits = {task.cluster: task.split for task in tasks}
    files = dict.fromkeys(_files(tasks, arena))
    closed = {
        shape
        for place, source in files
        for name, shape in shapes(source)
        if splits.get(f"{place}::{name}", split_by_name(f"{place}::{name}")) != "train"
    }
    texts, cut_lines = [], set[str]()
    for place, source in files:
        lines, cut = source.split("\n"), {name for name, shape in shapes(source) if shape in closed}
        gone = {number for number, line in enumerate(lines) if embargo.has(line)}
        for symbol in symbols(source):
            if symbol.is_function and (symbol.name in cut or not gone.isdisjoint(symbol.lines)):
                gone.update(range(symbol.lines.start, symbol.lines.stop))
        kept = "\n".join(line for number, line in enumerate(lines) if number not in gone)
        cut_lines.update(lines[number].strip() for number in gone)
        if symbols(source) and kept.strip():
            texts.append(f"# {place.partition('/')[2]}\n{_BLANKS.sub('\n\n\n', kept).strip()}\n")
    open_lines = {line.strip() for text in texts for line in text.split("\n")}
    return texts, Embargo(embargo.lines | cut_lines - open_lines - {""})


def _files(tasks: Sequence[Task], arena: Arena) -> Iterator[tuple[str, str]]:
    """Each file's name as a cluster begins with it, and its text."""
    one_each = {
        (task.spec.repo, task.spec.setup): task for task in repositories(tasks) if task.split == "train"
    }
    for task in one_each.values():
        base = project_of(arena.projects, task).base
        for path in base.paths:
            if path.endswith(".py") and not looks_like_test_file(path):
                with suppress(ToolError):
                    if len(source := "\n".join(Desk(Workspace(base)).lines(path))) <= _MAX_FILE_CHARS:
                        yield f"{base.origin.name}/{path}", source


@dataclass(frozen=True)
class Pieces:
    """Tokens of text, a piece at a time, in a shuffled order that repeats."""

    pieces: Sequence[tuple[int, ...]]
    per_step: int

    @classmethod
    def of(cls, texts: Sequence[Sequence[int]], per_step: int, seed: int) -> "Pieces":
        # A piece's first token is only context, so it is the last of the piece before.
        found = [
            tuple(ids[start : start + _PIECE_TOKENS + 1])
            for ids in texts
            for start in range(0, len(ids) - 1, _PIECE_TOKENS)
        ]
        return cls(random.Random(seed).sample(found, len(found)), per_step)

    def at(self, step: int, weight: float) -> list[Example]:
        places = range(step * self.per_step, (step + 1) * self.per_step) if self.pieces else ()
        return [row for n in places for row in as_examples(self.pieces[n % len(self.pieces)], weight)]

    async def __call__(self, steps: Steps) -> AsyncGenerator[Batch]:
        for step in count(len(steps)):
            yield Batch([], self.at(step, 1 / (self.per_step * _PIECE_TOKENS)))


def as_examples(ids: Sequence[int], weight: float) -> list[Example]:
    return imitate("text", [Turn("", context=tuple(ids[:1]), ids=tuple(ids[1:]))], weight)
