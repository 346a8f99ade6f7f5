"""AGENTS.md: the root's is in the system prompt, and a folder's is shown when the agent first works there."""

import posixpath
from collections.abc import Iterable
from dataclasses import replace

from huerto.sandbox import Workspace
from huerto.sandbox.entry import LINK
from huerto.tools.desk import Desk, Room

NAME = "AGENTS.md"


def guide(workspace: Workspace, folder: str, max_chars: int) -> str:
    entry = workspace.entry(path := posixpath.join(folder, NAME))
    if entry and entry.mode == LINK:  # often to another tool's file
        entry = workspace.entry(
            posixpath.normpath(posixpath.join(folder, entry.data.decode(errors="replace")))
        )
    text = entry.data.decode("utf-8-sig", "replace").replace("\r\n", "\n").strip() if entry else ""
    rest = f"\n[the rest is cut; read {path}]" * (len(text) > max_chars)
    return f"{path} says:\n{text[:max_chars]}{rest}" if text else ""


def new_guides(room: Room, desk: Desk, paths: Iterable[str]) -> tuple[str, Desk]:
    """Those above these files that have not been shown, outermost first."""
    above = {path[:at] for path in paths for at, mark in enumerate(path) if mark == "/"} - desk.guided
    found = {f: text for f in sorted(above) if (text := guide(room.start, f, room.max_guide_chars))}
    return "".join(f"\n{text}" for text in found.values()), replace(desk, guided=desk.guided | found.keys())
