"""`edit` and `undo`."""

import re
from dataclasses import replace

from huerto.errors import InputError
from huerto.tools.desk import Desk, Reply, Room, ToolError, View, normal_path


def edit(room: Room, desk: Desk, path: str, old: str, new: str) -> Reply:
    path = normal_path(path)
    if not old:
        if desk.workspace.exists(path) and desk.text(path):
            raise ToolError(f"{path} exists; give the old text to replace")
        return _write(desk, path, new, (*desk.views, View(path, range(new.count("\n") + 1))))
    if old == new:
        raise ToolError("the new text is the old text")
    text = desk.text(path)
    if "\r\n" in text:  # the agent sees and writes "\n"
        old, new = (re.sub(r"\r?\n", "\r\n", part) for part in (old, new))
    at = _locate(desk, path, text, old)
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
    return _write(desk, path, text[:at] + new + text[at + len(old) :], views)


def undo(room: Room, desk: Desk) -> Reply:
    if desk.before_edit is None:
        raise ToolError("there is no edit to undo")
    return Reply("ok", desk=desk.before_edit)


def _write(desk: Desk, path: str, text: str, views: tuple[View, ...]) -> Reply:
    try:
        workspace = desk.workspace.write(path, text.encode())
    except InputError as error:
        raise ToolError(str(error)) from None
    return Reply("ok", desk=replace(desk, workspace=workspace, views=views, before_edit=desk))


def _locate(desk: Desk, path: str, text: str, old: str) -> int:
    """Where `old` starts. Of several places, one in the lines last shown is meant, and whole lines first."""
    places = [match.start() for match in re.finditer(re.escape(old), text)]
    if not places:
        raise ToolError(f"the old text is not in {path}; read it, and copy the text exactly")
    for view in reversed(desk.views):
        if view.path == path:
            lines = text.split("\n")
            start, stop = (
                sum(len(line) + 1 for line in lines[:n]) for n in (view.lines.start, view.lines.stop)
            )
            if inside := [at for at in places if start <= at < stop]:
                places = inside
                break
    whole = [at for at in places if _fills_lines(text, at, at + len(old))]
    if len(whole or places) > 1:
        raise ToolError(f"the old text is in {len(whole or places)} places; add the line before or after it")
    return (whole or places)[0]


def _fills_lines(text: str, start: int, stop: int) -> bool:
    before = text[text.rfind("\n", 0, start) + 1 : start]
    return not before.strip() and text[stop : stop + 1] in ("", "\r", "\n")
