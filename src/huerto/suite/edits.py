"""Finds which function bodies an edit changed, parsing only the top-level statements that differ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import decode_source
from typing import Any

from huerto.suite.outline import (
    UNPARSABLE,
    Block,
    Function,
    functions_in,
    outline,
    parse,
    skeleton,
    split_lines,
)


@dataclass(frozen=True)
class BodyEdit:
    """An edit of one file that leaves all but function bodies as they were."""

    before: tuple[Function, ...]
    after: tuple[Function, ...]  # the same functions, where they are now
    changed: frozenset[int]  # indices into both
    pieces: tuple[Block, ...]  # the new text of the statements that hold them
    shifts: tuple[tuple[int, int], ...]  # from this line of the old file on, lines have moved by so many

    def request(self, path: str) -> dict[str, Any]:
        """The edit as the worker takes it."""
        pieces = []
        for piece in self.pieces:
            lines = range(piece.line, piece.line + piece.text.count("\n") + 1)
            pairs = [(self.before[i], self.after[i]) for i in sorted(self.changed)]
            functions = [(old.name, old.first, new.first) for old, new in pairs if new.first in lines]
            pieces.append({"line": piece.line, "source": piece.text, "functions": functions})
        return {"path": path, "pieces": pieces, "shifts": self.shifts}


def body_edit(old: bytes, new: bytes) -> BodyEdit | None:
    """None if more than bodies changed. Raises SyntaxError if the old text compiles and the new does not."""
    shape = outline(old)
    if shape is None:
        return None
    try:
        text = decode_source(new)
    except ValueError:
        return None
    after: list[Function] = []
    changed: set[int] = set()
    pieces = []
    shifts = {0: 0}
    delta = 0

    def carry_over(until: float) -> None:
        for function in shape.functions[len(after) :]:
            if function.first >= until:
                break
            after.append(_moved(function, delta))

    for was, now, rest in _differences(shape.blocks, text):
        carry_over(was.line)
        try:
            tree = parse(now.text, now.line, compiles=True)
        except UNPARSABLE:
            _raise_if_invalid(rest)
            return None
        old_functions, old_skeleton = _parsed(was)
        new_functions = functions_in(tree)
        if skeleton(tree) != old_skeleton:
            return None
        old_lines, new_lines = split_lines(was.text), split_lines(now.text)
        for a, b in zip(old_functions, new_functions, strict=True):
            old_text = old_lines[a.first - was.line : a.last - was.line + 1]
            if old_text != new_lines[b.first - now.line : b.last - now.line + 1]:
                changed.add(len(after))
            after.append(b)
            shifts[a.first], shifts[a.last + 1] = b.first - a.first, b.last - a.last
        delta += len(new_lines) - len(old_lines)
        shifts[was.line + len(old_lines)] = delta
        pieces.append(now)
    carry_over(float("inf"))
    moves = tuple(sorted(shifts.items()))
    return BodyEdit(shape.functions, tuple(after), frozenset(changed), tuple(pieces), moves)


def _differences(blocks: Sequence[Block], text: str) -> Iterator[tuple[Block, Block, Block]]:
    """For each run of blocks that differs: its old text, its new text, and the new file from there on."""
    position = index = 0
    while index < len(blocks):
        if _stands_at(blocks, index, text, position):
            position += len(blocks[index].text)
            index += 1
            continue
        stop, end = len(blocks), len(text)
        for later in range(index + 1, len(blocks)):
            found = text.find("\n" + blocks[later].text, max(position - 1, 0)) + 1
            if found and _stands_at(blocks, later, text, found):
                stop, end = later, found
                break
        line = text.count("\n", 0, position) + 1
        was = Block(blocks[index].line, "".join(block.text for block in blocks[index:stop]))
        yield was, Block(line, text[position:end]), Block(line, text[position:])
        position, index = end, stop


def _stands_at(blocks: Sequence[Block], index: int, text: str, position: int) -> bool:
    """Whether the block is here, and nothing was added to its end."""
    end = position + len(blocks[index].text)
    if not text.startswith(blocks[index].text, position):
        return False
    if index + 1 == len(blocks):
        return end == len(text)
    return text.startswith(blocks[index + 1].text[:4], end)


def _raise_if_invalid(rest: Block) -> None:
    """A piece can fail alone and still be part of a valid file, as when it opens a long string."""
    try:
        parse(rest.text, rest.line, compiles=True)
    except (ValueError, RecursionError, MemoryError):
        return


@lru_cache(maxsize=1024)
def _parsed(block: Block) -> tuple[tuple[Function, ...], str]:
    tree = parse(block.text, block.line)
    return functions_in(tree), skeleton(tree)


def _moved(function: Function, delta: int) -> Function:
    if not delta:
        return function
    return replace(
        function, first=function.first + delta, body=function.body + delta, last=function.last + delta
    )
