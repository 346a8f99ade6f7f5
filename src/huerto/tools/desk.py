"""What the tools work on. A desk is a value: a tool returns a new one, so a fork costs nothing."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from huerto.sandbox import Workspace
from huerto.suite import Project
from huerto.types import Excerpt, ToolSpec


class ToolError(Exception):
    """The agent's call cannot be carried out. The message tells it what to do next, and may show lines."""

    def __init__(self, message: str, views: tuple[View, ...] = ()) -> None:
        super().__init__(message)
        self.views = views


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    run: Callable[..., Reply]  # takes the room, the desk and the call's arguments
    writes: bool


@dataclass(frozen=True)
class Room:
    """What stays the same through an episode."""

    request: str
    project: Project
    start: Workspace
    tools: Mapping[str, Tool]
    user: Callable[[str], str]  # answers a question
    max_output_chars: int
    max_guide_chars: int
    embedding_model: str


@dataclass(frozen=True)
class View:
    """Lines of a file that the agent has been shown, counted from 0."""

    path: str
    lines: range


@dataclass(frozen=True)
class Desk:
    workspace: Workspace
    views: tuple[View, ...] = ()  # oldest first
    failing: tuple[str, ...] = ()  # the tests that the agent has seen fail
    before_edit: Desk | None = None
    guided: frozenset[str] = frozenset()  # the folders whose AGENTS.md has been shown
    answer: str = ""  # what it finished with
    paths: tuple[str, ...] = ()  # that results have named

    def text(self, path: str) -> str:
        try:
            return self.workspace.read(path).decode()
        except FileNotFoundError:
            raise ToolError(f"no file {path}; use ls or grep to find the path") from None
        except UnicodeDecodeError:
            raise ToolError(f"{path} is not UTF-8 text; use the terminal") from None

    def lines(self, path: str) -> list[str]:
        """Without their line ends."""
        return self.text(path).replace("\r\n", "\n").removesuffix("\n").split("\n")

    def seeing(self, views: tuple[View, ...]) -> Desk:
        return replace(self, views=(*(view for view in self.views if view not in views), *views))

    def excerpts(self) -> tuple[Excerpt, ...]:
        files = {path: self.lines(path) for path in {view.path for view in self.views}}
        texts = (
            (view, "\n".join(files[view.path][view.lines.start : view.lines.stop])) for view in self.views
        )
        return tuple(Excerpt(view.path, view.lines.start + 1, text) for view, text in texts if text.strip())


@dataclass(frozen=True)
class Reply:
    """A tool's answer: text, the lines that it shows, and the desk if it changed."""

    text: str
    views: tuple[View, ...] = ()
    desk: Desk | None = None
    refused: bool = False
    paths: tuple[str, ...] = ()  # that it lists, whatever their names look like
    passed: bool = False  # it ran the tests, and they passed
    state: str = ""  # see `Message`


def normal_path(path: str) -> str:
    normal = posixpath.normpath(path)
    if normal.startswith("/") or {"..", ".git"} & set(normal.split("/")):
        raise ToolError(f"{path} is outside the repository; give a path from its root")
    return normal


def shorten(text: str, max_chars: int) -> str:
    """Keeps both ends, since a command's verdict comes last."""
    if len(text) <= max_chars:
        return text
    half = max_chars // 2
    return f"{text[:half]}\n[{len(text) - 2 * half} characters cut]\n{text[-half:]}"
