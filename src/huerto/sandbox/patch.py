"""Read patches from `git diff` and `diff -u`, and apply them by the rules of `git apply`."""

from __future__ import annotations

import base64
import re
import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from huerto.errors import InputError
from huerto.sandbox.diff import blob_id, split_lines
from huerto.sandbox.entry import LINK, REGULAR, Entry, checked, file_mode

_HUNK = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_HEADER = re.compile(
    rb"(old mode|new mode|new file mode|deleted file mode|(?:rename|copy) (?:from|to)"
    rb"|(?:dis)?similarity index|index|---|\+\+\+) (.*?)\r?\n"
)
_EPOCH = re.compile(rb"\t(1970-01-01|1969-12-31) \d\d:\d\d:00(\.0+)? ")  # how `diff -N` marks no file
_MAX_BINARY_BYTES = 1 << 28


@dataclass(frozen=True)
class Hunk:
    """Lines to find, and the lines to put in their place."""

    old_start: int
    new_start: int
    old: list[bytes]
    new: list[bytes]
    at_end: bool  # no context follows the change

    def reversed(self) -> Hunk:
        return Hunk(self.new_start, self.old_start, self.new, self.old, self.at_end)

    def find(self, lines: list[bytes | None]) -> int | None:
        """The exact match nearest to where the hunk says it is."""
        last, expected = len(lines) - len(self.old), max(self.new_start - 1, 0)
        starts = range(max(last, 0) if self.at_end else 0, 1 if self.old_start <= 1 else last + 1)
        matches = (i for i in starts if lines[i : i + len(self.old)] == self.old)
        return min(matches, key=lambda i: (abs(i - expected), -i), default=None)


@dataclass(frozen=True)
class Side:
    """What a patch says of a file before it, or after it."""

    path: str | None  # None: there is no such file
    mode: int | None = None
    blob: str = ""
    binary: bytes | None = None


@dataclass(frozen=True)
class FilePatch:
    """The part of a patch that is about one file."""

    old: Side
    new: Side
    hunks: tuple[Hunk, ...] = ()
    relation: str = ""  # "rename" or "copy"; "plain" if the patch has no git header

    def reversed(self) -> FilePatch:
        return FilePatch(self.new, self.old, tuple(hunk.reversed() for hunk in self.hunks), self.relation)

    def apply(self, current: Callable[[str], Entry | None]) -> dict[str, Entry | None]:
        source, target = self.old.path, self.new.path
        if self.relation == "plain" and source and target:
            source = target = source if target.startswith(source) or not current(target) else target
            if not current(source) and not any(hunk.old for hunk in self.hunks):
                source = None
        entry = current(source) if source else Entry(b"", REGULAR)
        if entry is None:
            raise _misfit(source, "there is no such file")
        if target and target != source and current(target):
            raise _misfit(target, "the file already exists")
        data, mode = self._content(source, entry), self.new.mode or entry.mode
        if target is None and data:
            raise _misfit(source, "the file holds more than the patch deletes")
        if target and mode == LINK and (b"\0" in data or not 0 < len(data) < 4096):
            raise _misfit(target, "a symbolic link needs a path as its target")
        result: dict[str, Entry | None] = {source: None} if source and self.relation != "copy" else {}
        return result | ({target: Entry(data, mode)} if target else {})

    def _content(self, path: str | None, entry: Entry) -> bytes:
        if self.new.binary is not None or self.old.binary is not None:
            if self.new.binary is None or (path and blob_id(entry) != self.old.blob):
                raise _misfit(path, "the binary content differs")
            return self.new.binary
        lines = split_lines(entry.data)
        untouched: list[bytes | None] = list(lines)  # hunks may not overlap
        for hunk in self.hunks:
            if (start := hunk.find(untouched)) is None:
                raise _misfit(path, f"the lines of the hunk at line {hunk.old_start} are not there")
            lines[start : start + len(hunk.old)] = hunk.new
            untouched[start : start + len(hunk.old)] = [None] * len(hunk.new)
        return b"".join(lines)


def parse(patch: str) -> list[FilePatch]:
    """The files of a patch. Text around them, such as a commit message, is passed over."""
    files = []
    try:
        lines = deque(split_lines(patch.removesuffix("\n").encode(errors="surrogateescape") + b"\n"))
        while lines:
            is_plain = lines[0].startswith(b"--- ") and len(lines) > 1 and lines[1].startswith(b"+++ ")
            if is_plain or lines[0].startswith(b"diff --git "):
                files.append(_file(lines))
            elif _HUNK.match(lines.popleft()):
                raise ValueError("a hunk has no file header")
        if patch.strip() and not files:
            raise ValueError("it has no file header")
    except (ValueError, zlib.error) as error:
        raise InputError(f"The patch is malformed: {error}. Give the output of `git diff`.") from error
    return files


def _file(lines: deque[bytes]) -> FilePatch:
    git_names = (
        lines.popleft()[len(b"diff --git ") :].rstrip(b"\r\n") if lines[0].startswith(b"diff") else b""
    )
    headers: dict[str, bytes] = {}
    while lines and "+++" not in headers and (header := _HEADER.fullmatch(lines[0])):
        headers[header[1].decode()] = header[2]
        lines.popleft()
    relation = next((r for r in ("rename", "copy") if f"{r} from" in headers), "" if git_names else "plain")
    half = len(git_names) // 2  # without a rename, the two names are equally long
    blobs = headers.get("index", b"").decode().split(" ")[0].partition("..")
    old = _side(headers, git_names[:half], "---", f"{relation} from", "new file mode", blobs[0])
    new = _side(headers, git_names[half + 1 :], "+++", f"{relation} to", "deleted file mode", blobs[2])
    old = replace(old, mode=_mode(headers.get("old mode") or headers.get("deleted file mode")))
    new = replace(new, mode=_mode(headers.get("new mode") or headers.get("new file mode")))
    if lines and lines[0].startswith(b"Binary files "):
        raise ValueError(f"it lacks the content of the binary file {new.path or old.path}")
    if lines and lines[0].startswith(b"GIT binary patch"):
        lines.popleft()
        new = replace(new, binary=_literal(lines))
        old = replace(old, binary=_literal(lines))
    hunks = []
    while lines and lines[0].startswith(b"@@ "):
        hunks.append(_hunk(lines))
    if not (old.path or new.path) or not (hunks or headers.keys() - {"---", "+++"}):
        raise ValueError(f"the header for {new.path or old.path} is followed by no change")
    return FilePatch(old, new, tuple(hunks), relation)


def _side(
    headers: dict[str, bytes], git_name: bytes, marker: str, moved: str, absent: str, blob: str
) -> Side:
    if moved in headers:
        return Side(checked(_unquoted(headers[moved])), blob=blob)
    label = headers.get(marker, git_name)
    name = _unquoted(label.split(b"\t")[0])
    if absent in headers or name == "/dev/null" or _EPOCH.search(label):
        return Side(None)
    return Side(checked(name.split("/", 1)[-1]), blob=blob)


def _unquoted(name: bytes) -> str:
    if name.startswith(b'"'):
        name = name[1:-1].decode("unicode_escape").encode("latin-1")
    return name.decode()


def _mode(text: bytes | None) -> int | None:
    if text is None:
        return None
    return LINK if int(text, 8) == LINK else file_mode(int(text, 8))


def _hunk(lines: deque[bytes]) -> Hunk:
    title = lines.popleft()
    if not (numbers := _HUNK.match(title)):
        raise ValueError(f"{title!r} is not a hunk header")
    old_start, old_count, new_start, new_count = (int(n) for n in numbers.groups(b"1"))
    old: list[bytes] = []
    new: list[bytes] = []
    sign = b" "
    while lines and (len(old) < old_count or len(new) < new_count):
        line = lines.popleft()
        sign, text = (b" ", line) if line == b"\n" else (line[:1], line[1:])
        if sign not in b" -+":
            raise ValueError(f"the hunk at line {old_start} is shorter than its header says")
        if lines and lines[0].startswith(b"\\ "):
            lines.popleft()
            text = text.removesuffix(b"\n")
        if sign != b"+":
            old.append(text)
        if sign != b"-":
            new.append(text)
    if (len(old), len(new)) != (old_count, new_count):
        raise ValueError(f"the hunk at line {old_start} does not have the length that its header says")
    return Hunk(old_start, new_start, old, new, at_end=sign != b" ")


def _literal(lines: deque[bytes]) -> bytes | None:
    if lines and lines[0].startswith(b"delta "):
        raise ValueError("a binary delta cannot be applied, only a binary literal")
    if not lines or not lines[0].startswith(b"literal "):
        return None
    size, packed = int(lines.popleft()[len(b"literal ") :]), bytearray()
    while lines and (row := lines.popleft().strip()):
        packed += base64.b85decode(row[1:])  # only the last row is padded, and zlib stops before that
    data = zlib.decompressobj().decompress(packed, _MAX_BINARY_BYTES)
    if len(data) != size:
        raise ValueError(f"a binary literal holds {len(data)} bytes, not {size}")
    return data


def _misfit(path: str | None, reason: str) -> InputError:
    return InputError(f"The patch does not apply to {path}: {reason}. Make it against the current files.")
