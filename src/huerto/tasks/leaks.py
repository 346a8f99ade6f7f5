"""Can the answer be read off the statement, or copied from another file?"""

from __future__ import annotations

from collections.abc import Iterator

from huerto.sandbox import Workspace

_LEAST_CHARS = 12  # a shorter line, such as `return x`, tells nothing
_CONTEXT_LINES = 2


def leak_in_text(text: str, start: Workspace, reference: Workspace) -> str:
    """A line that the reference adds and the text holds, or nothing."""
    squeezed = " ".join(text.split())
    added = (lines[at] for _, lines, at in _added(start, reference))
    return next((line for line in added if len(line) >= _LEAST_CHARS and line in squeezed), "")


def leak_in_files(start: Workspace, reference: Workspace) -> str:
    """Another file of the start that holds an added line among its neighbours, or nothing."""
    for path, lines, at in _added(start, reference):
        passage = lines[max(at - _CONTEXT_LINES, 0) : at + _CONTEXT_LINES + 1]
        word = max(lines[at].split(), key=len).encode()
        for other in start.paths() if len(lines[at]) >= _LEAST_CHARS else ():
            is_near = other != path and word in start.read(other)
            if is_near and "\n".join(passage) in "\n".join(_lines(start, other)):
                return other
    return ""


def _added(start: Workspace, reference: Workspace) -> Iterator[tuple[str, list[str], int]]:
    for path in reference.differing(start):
        old, lines = set(_lines(start, path)), _lines(reference, path)
        yield from ((path, lines, at) for at, line in enumerate(lines) if line not in old)


def _lines(workspace: Workspace, path: str) -> list[str]:
    text = workspace.read(path).decode(errors="replace") if workspace.exists(path) else ""
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]
