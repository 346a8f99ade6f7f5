"""The share of an episode's net change that a repository still holds."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import PurePath

from huerto.gateway.edits import Edit
from huerto.live.net import Change, net_changes

_TOKEN = re.compile(r"\w+|\S")
_MIN_TRACE_CHARS = 5  # shorter text is in any repository

Judged = tuple[int, float]  # a number of changed lines, and the share of them that stayed


@dataclass(frozen=True)
class File:
    path: str  # the same however an edit spells it
    now: str  # empty if there is no such file
    before: str | None = None  # None if no history tells


def kept_share(edits: Sequence[Edit], read: Callable[[str], File | None]) -> float | None:
    """None if there is nothing to judge here. `read` gives None for a path that is not this repository's."""
    files = {path: read(path) for path in {edit.path for edit in edits}}
    by_file: defaultdict[File, list[Edit]] = defaultdict(list)
    for edit in edits:
        if file := files[edit.path]:
            by_file[file].append(Edit(edit.path, _plain(edit.old), _plain(edit.new)))
    traced: list[Judged] = []
    untraced: list[Judged] = []
    for file, own in by_file.items():
        now, before = _plain(file.now), file.before and _plain(file.before)
        page, is_here = _Page(now), any(PurePath(edit.path).is_absolute() for edit in own)
        known = _Page(before or "").flat
        is_known = (is_here and bool(before)) or any(_is_traced(edit, page, known) for edit in own)
        for change in net_changes(own, before, now):
            # Without its history, a file that the user put back looks like one that was mostly kept.
            if change.is_whole and before is None and now and not page.count(_lines(change.new)):
                continue
            if is_known if change.is_whole else _is_traced(change, page, known):
                traced += _judged(change, page)
            elif is_here:
                untraced += _judged(change, page)
    # Beside other work, what left no trace is most often a failed edit, or the agent's own scratch file.
    judged = traced or untraced
    total = sum(lines for lines, _ in judged)
    return sum(lines * share for lines, share in judged) / total if total else None


class _Page:
    """Text as tokens, so that no white space matters."""

    def __init__(self, text: str) -> None:
        self.lines = _lines(text)
        self.flat = "".join(self.lines)

    def count(self, lines: Sequence[str]) -> int:
        return self.flat.count("".join(lines)) if lines else 0

    def places(self, lines: Sequence[str], anchors: Collection[str] = ()) -> set[int]:
        """Which of the lines stand here in order, near the anchors. One alone may be here by chance."""
        sought = [line if line in anchors else "" for line in lines]
        a, b, size = SequenceMatcher(None, sought, self.lines).find_longest_match()
        if not size:
            a, b, size = SequenceMatcher(None, lines, self.lines).find_longest_match()
        near = self.lines[max(b - 2 * a, 0) : b + size + 2 * (len(lines) - a - size)]
        blocks = SequenceMatcher(None, lines, near if size else self.lines).get_matching_blocks()
        found = {index for block in blocks for index in range(block.a, block.a + block.size)}
        return found if len(found) > 1 else set()


def _plain(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def _lines(text: str) -> list[str]:
    """Each token has a space on both sides, so that a search never finds a part of one."""
    return [f" {'  '.join(tokens)} " for line in text.split("\n") if (tokens := _TOKEN.findall(line))]


def _is_traced(edit: Edit | Change, now: _Page, before: str) -> bool:
    """This file shows either side of the edit, or most of one."""
    old, new = _lines(edit.old), _lines(edit.new)
    return (len(edit.old.strip()) >= _MIN_TRACE_CHARS and "".join(old) in before) or any(
        len(text.strip()) >= _MIN_TRACE_CHARS
        and (now.count(lines) or 2 * len(now.places(lines)) >= len(lines))
        for text, lines in ((edit.old, old), (edit.new, new))
    )


def _judged(change: Change, now: _Page) -> Iterator[Judged]:
    old, new = _Page(change.old), _Page(change.new)
    context = set(old.lines) & set(new.lines)
    old_here, new_here = now.places(old.lines, context), now.places(new.lines, context)
    for kind, i, i_end, j, j_end in SequenceMatcher(None, old.lines, new.lines).get_opcodes():
        removed, added = old.lines[i:i_end], new.lines[j:j_end]
        if kind == "equal" or "".join(removed) == "".join(added):
            continue
        was, made = old.lines[max(i - 1, 0) : i_end + 1], new.lines[max(j - 1, 0) : j_end + 1]
        if now.flat == old.flat:
            share = 0.0
        elif now.count(made) >= new.count(made) and now.count(was) <= new.count(was):
            share = 1.0
        elif now.count(was) >= old.count(was) > new.count(was):
            share = 0.0
        elif added:
            share = _share_here(new, range(j, j_end), new_here, now)
        else:
            share = 1 - _share_here(old, range(i, i_end), old_here, now)
        yield len(removed) + len(added), share


def _share_here(page: _Page, indices: range, found: set[int], now: _Page) -> float:
    """A line that was wrapped anew is found between its neighbours."""
    inner = range(1, len(page.lines) - 1)
    here = (n in found or (n in inner and now.count(page.lines[n - 1 : n + 2]) > 0) for n in indices)
    return sum(here) / len(indices)
