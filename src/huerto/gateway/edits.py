"""Finds the edits in any agent's tool calls, by the shape of their arguments."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, takewhile

from huerto.types import Call

_PATHS = ("path", "filepath", "file", "filename", "targetfile", "absolutepath", "relativepath")
_OLDS = ("old", "oldstring", "oldstr", "oldtext", "oldcontent", "search", "find")
_NEWS = ("new", "newstring", "newstr", "newtext", "newcontent", "replace", "replacement")
_CONTENTS = ("content", "contents", "filetext", "text", "inserttext", *_NEWS)
_SCRIPTS = ("command", "cmd", "script", "input", "patch", "patchtext", "diff", "content")
_MAX_DEPTH = 4
_MAX_COMMAND_CHARS = 1000  # of the line that opens a here-document
_SOMEWHERE = "\n"

_WRITES = re.compile(r"write|create|save|insert|append", re.IGNORECASE)
_FILE_HEADER = re.compile(r"\*\*\* (?:Add|Update|Delete) File: (.*)")
_SEARCH = re.compile(r"(?:<{7}|-{7}) SEARCH\s*")
_REPLACE = re.compile(r"(?:>{7}|\+{7}) REPLACE\s*")
_HERE = re.compile(r"(?<!<)<<(-?) *['\"\\]?([A-Za-z_][\w-]*)")
_TARGET = re.compile(r"""(?<![\d&>])(>>?) *(?:"([^"$]+)"|'([^']+)'|([^\s;&|<>'"$]+)(?![^\s;&|<]))""")


@dataclass(frozen=True)
class Edit:
    path: str  # as the agent wrote it
    old: str  # empty if it wrote a whole file, and one line end if it added text at no known place
    new: str


def edits_of(call: Call) -> list[Edit]:
    found = () if call.error else _in_value(call.arguments, call.name, "", 0)
    return [edit for edit in found if edit.path and edit.path != "/dev/null" and edit.old != edit.new]


def _in_value(value: object, verb: str, path: str, depth: int) -> Iterator[Edit]:
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, Mapping):
        yield from _in_fields(
            {str(key).lower().replace("_", ""): each for key, each in value.items()}, verb, path, depth
        )
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _in_value(each, verb, path, depth + 1)
    elif isinstance(value, str):
        yield from _in_text(value, path)


def _in_fields(fields: Mapping[str, object], verb: str, path: str, depth: int) -> Iterator[Edit]:
    def first(keys: tuple[str, ...]) -> str | None:
        return next((text for key in keys if isinstance(text := fields.get(key), str)), None)

    path, old, new = first(_PATHS) or path, first(_OLDS), first(_NEWS)
    verb = f"{verb} {(first(('command', 'mode')) or '')[:20]}".lower()
    if path and old is not None and new is not None:
        yield Edit(path, old, new)
    elif path and (content := first(_CONTENTS)) is not None and _WRITES.search(verb):
        yield _written(path, content, adds="insert" in verb or "append" in verb)
    else:
        for key, value in fields.items():
            if key in _SCRIPTS or not isinstance(value, str):
                yield from _in_value(value, verb, path, depth + 1)


def _written(path: str, text: str, *, adds: bool) -> Edit:
    return Edit(path, _SOMEWHERE, _SOMEWHERE + text) if adds else Edit(path, "", text)


def _in_text(text: str, path: str) -> Iterator[Edit]:
    """Each reader takes its own lines from the one iterator, so a file's content is never read as edits."""
    lines, named = iter(text.replace("\r\n", "\n").removesuffix("\n").split("\n")), ""
    for line in lines:
        if line.rstrip().endswith("*** Begin Patch"):
            yield from _in_diff(takewhile(lambda each: not each.startswith("*** End Patch"), lines), path)
        elif line.startswith("--- ") or (path and line.startswith("@@")):
            yield from _in_diff(chain([line], lines), path)
        elif _SEARCH.fullmatch(line):
            old = _joined(takewhile(lambda each: each.rstrip() != "=======", lines))
            new = _joined(takewhile(lambda each: not _REPLACE.fullmatch(each), lines))
            yield Edit(path or named, old, new)
        elif len(line) <= _MAX_COMMAND_CHARS and (here := _HERE.search(line)):
            yield from _in_here_document(line, here, lines)
        elif len(line.split()) == 1 and not line.startswith("```"):
            named = line.strip()


def _in_here_document(command: str, here: re.Match[str], lines: Iterator[str]) -> Iterator[Edit]:
    stripped = (line.lstrip("\t") if here[1] else line for line in lines)
    body = _joined(takewhile(lambda line: line != here[2], stripped))
    own = re.split(r"&&|;", command[: here.start()])[-1] + re.split(r"&&|[;|]", command[here.start() :])[0]
    if re.search(r"\b(?:apply_?patch|git apply|patch -)", command):
        yield from _in_diff(iter(body.removesuffix("\n").split("\n")), "")
    elif own.split()[0].startswith("cat") and (target := _TARGET.search(own)):
        yield _written(target[2] or target[3] or target[4], body, adds=target[1] == ">>")


def _in_diff(lines: Iterator[str], path: str) -> Iterator[Edit]:
    """Unified or in apply_patch's format. Models miscount a hunk's lines, so its header is not read."""
    hunk, is_new = list[str](), False
    for line in lines:
        is_header = line.startswith("+++ ") and (not hunk or hunk[-1].startswith("--- "))
        if not is_header and line[:1] in " +-":
            hunk.append(line)
        elif not line.startswith("\\"):
            source = hunk.pop() if is_header and hunk else ""
            yield from _in_hunk(path, hunk, is_new)
            hunk = []
            if is_header:
                path = line[4:].split("\t")[0].strip('"').removeprefix("b/")
                is_new = source.startswith("--- /dev/null")
            elif header := _FILE_HEADER.match(line):
                path, is_new = header[1].strip(), line.startswith("*** Add")
            elif line.startswith("*** Move to: "):
                path = line.partition(": ")[2].strip()
    yield from _in_hunk(path, hunk, is_new)


def _in_hunk(path: str, hunk: list[str], is_new: bool) -> Iterator[Edit]:
    old, new = (_joined(line[1:] for line in hunk if line[:1] != sign) for sign in "+-")
    if old != new:
        yield Edit(path, old, new) if old and not is_new else _written(path, new, adds=not is_new)


def _joined(lines: Iterator[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
