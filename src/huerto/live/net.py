"""Folds an episode's edits of one file into its net change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from huerto.gateway.edits import Edit

_MIN_OVERLAP_CHARS = 5  # less, such as a closing brace, is shared by chance
_NEAR_CHARS = 20


@dataclass(frozen=True)
class Change:
    """A stretch of a file, before the episode and after it."""

    old: str
    new: str
    is_whole: bool = False


def net_changes(edits: Sequence[Edit], before: str | None, now: str) -> list[Change]:
    """With the file as it was `before`, the edits that fit it become one change of the whole."""
    changes = [Change(before, before, is_whole=True)] if before else []
    for edit in _standing(edits):
        if not edit.old:
            changes = [Change(before or "", edit.new, is_whole=True)]
            continue
        for index in reversed(range(len(changes)) if edit.old.strip() else ()):
            if merged := _merged(changes[index], edit, now):
                changes[index] = merged
                break
        else:
            changes.append(Change(edit.old, edit.new))
    return changes


def _standing(edits: Sequence[Edit]) -> list[Edit]:
    """If the text that an edit replaced is there to be replaced again, that edit failed or was undone."""
    standing = dict(enumerate(edits))
    replaced: dict[str, int] = {}
    for index, edit in enumerate(edits):
        if edit.old in replaced:
            del standing[replaced[edit.old]]
        if edit.old.strip():
            replaced[edit.old] = index
        replaced = {old: at for old, at in replaced.items() if old not in edit.new}
    return list(standing.values())


def _merged(change: Change, edit: Edit, now: str) -> Change | None:
    if edit.old in edit.new and edit.new in change.new:  # made already, and must not be made twice
        return None
    if edit.old not in change.new:
        if change.is_whole or not (sides := _beyond(change.new, edit.old)):
            return None
        change = Change(change.old.join(sides), change.new.join(sides))
    return replace(change, new=_replaced(change.new, edit, now))


def _beyond(text: str, other: str) -> tuple[str, str] | None:
    """What `other` has to the left and to the right of `text`, if it holds it or they share an end."""
    if len(text.strip()) >= _MIN_OVERLAP_CHARS and text in other:
        left, _, right = other.partition(text)
        return left, right
    if size := _overlap(text, other):
        return "", other[size:]
    return (other[:-size], "") if (size := _overlap(other, text)) else None


def _overlap(first: str, second: str) -> int:
    for size in range(min(len(first), len(second)), 0, -1):
        if first[-size] == second[0] and second.startswith(shared := first[-size:]):
            return size if len(shared.strip()) >= _MIN_OVERLAP_CHARS else 0
    return 0


def _replaced(text: str, edit: Edit, now: str) -> str:
    """Of several places, those that show the new text now are meant, or else the first."""
    parts = text.split(edit.old)
    shows = [f"{a[-_NEAR_CHARS:]}{edit.new}{b[:_NEAR_CHARS]}" in now for a, b in pairwise(parts)]
    shows[0] |= not any(shows)
    rest = zip(shows, parts[1:], strict=True)
    return parts[0] + "".join((edit.new if is_meant else edit.old) + part for is_meant, part in rest)
