"""`edit` and `undo`."""

import re
from dataclasses import replace

from huerto.errors import InputError
from huerto.tools.desk import Desk, Reply, Room, ToolError, View, normal_path
from huerto.tools.mismatch import mismatch

_NAMED_PLACES = 5


def edit(room: Room, desk: Desk, path: str, old: str, new: str) -> Reply:
    path = normal_path(path)
    if not old:
        if desk.workspace.exists(path) and desk.text(path):
            raise ToolError(f"{path} exists; give the old text to replace")
        return _write(desk, path, new, (*desk.views, View(path, range(new.count("\n") + 1))))
    if old == new:
        raise ToolError("the new text is the old text")
    text = desk.text(path)
    # The agent sees and writes "\n", and a file may mix its line ends.
    pattern = r"\r?\n".join(map(re.escape, re.split(r"\r?\n", old)))
    if not (places := [match.span() for match in re.finditer(pattern, text)]):
        raise mismatch(desk, path, old, new, room.max_output_chars)
    at, stop = _locate(desk, path, text, places)
    new = _ended_alike(new, text, at, stop)
    first = text.count("\n", 0, at)
    last, growth = first + old.count("\n"), new.count("\n") - old.count("\n")

    def moved(view: View) -> list[View]:
        """A view follows its lines. One that holds only a part of the old text keeps the lines outside it."""
        start, stop = view.lines.start, view.lines.stop
        if view.path != path or stop <= first:
            return [view]
        if start <= first and last < stop:
            return [View(path, range(start, stop + growth))]
        parts = range(start, first), range(max(start, last + 1) + growth, stop + growth)
        return [View(path, lines) for lines in parts if lines]

    views = tuple(part for view in desk.views for part in moved(view))
    return _write(desk, path, text[:at] + new + text[stop:], views)


def undo(room: Room, desk: Desk) -> Reply:
    if desk.before_edit is None:
        raise ToolError("there is no edit to undo")
    return Reply("ok", desk=replace(desk.before_edit, guided=desk.guided, paths=desk.paths))


def _write(desk: Desk, path: str, text: str, views: tuple[View, ...]) -> Reply:
    try:
        workspace = desk.workspace.write(path, text.encode())
    except InputError as error:
        raise ToolError(str(error)) from None
    return Reply("ok", desk=replace(desk, workspace=workspace, views=views, before_edit=desk))


def _ended_alike(new: str, text: str, start: int, stop: int) -> str:
    """Each line ends as the one that it replaces, and a further one as the line that it goes into."""
    ends = re.findall(r"\r?\n", text[start:stop])
    around = re.search(r"\r?\n", text[stop:]) or re.search(r"\r?\n", text)
    further = ends[-1] if ends else around[0] if around else None
    each = iter(ends)
    return re.sub(r"\r?\n", lambda found: next(each, further or found[0]), new)


def _locate(desk: Desk, path: str, text: str, places: list[tuple[int, int]]) -> tuple[int, int]:
    """Of several places, one in the lines last shown is meant, and whole lines first."""
    for view in reversed(desk.views):
        if view.path == path:
            lines = text.split("\n")
            start, stop = (
                sum(len(line) + 1 for line in lines[:n]) for n in (view.lines.start, view.lines.stop)
            )
            if inside := [place for place in places if start <= place[0] < stop]:
                places = inside
                break
    whole = [place for place in places if _fills_lines(text, *place)]
    if len(whole or places) > 1:
        numbers = ", ".join(str(text.count("\n", 0, at) + 1) for at, _ in (whole or places)[:_NAMED_PLACES])
        raise ToolError(
            f"the old text is in {len(whole or places)} places, at lines {numbers}; "
            "add the line before or after it"
        )
    return (whole or places)[0]


def _fills_lines(text: str, start: int, stop: int) -> bool:
    before = text[text.rfind("\n", 0, start) + 1 : start]
    return not before.strip() and text[stop : stop + 1] in ("", "\r", "\n")
