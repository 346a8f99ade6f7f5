"""Write the difference between two versions of a file in git's patch format."""

from __future__ import annotations

import base64
import difflib
import hashlib
import io
import string
import zlib
from collections.abc import Iterator

from huerto.sandbox.entry import LINK, Entry

_CONTEXT_LINES = 3
_NOTHING = "/dev/null\n"
_ROW_LENGTHS = string.ascii_uppercase + string.ascii_lowercase  # a binary row opens with its length


def split_lines(data: bytes) -> list[bytes]:
    """Lines with their ends. As in git, only a line feed ends a line."""
    return io.BytesIO(data).readlines()


def blob_id(entry: Entry | None) -> str:
    if entry is None:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0" % len(entry.data) + entry.data, usedforsecurity=False).hexdigest()


def file_diff(path: str, old: Entry | None, new: Entry | None) -> str:
    if old == new:
        return ""
    if old and new and (old.mode == LINK) != (new.mode == LINK):
        return file_diff(path, old, None) + file_diff(path, None, new)
    a, b = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    header = f"diff --git {a} {b}\n{_modes(old, new)}"
    before, after = old.data if old else b"", new.data if new else b""
    if before == after:
        return header
    if not (_is_text(before) and _is_text(after)):
        index = f"index {blob_id(old)}..{blob_id(new)}\n"
        return f"{header}{index}GIT binary patch\n{_literal(after)}{_literal(before)}"
    end = "\t\n" if " " in path else "\n"
    names = f"--- {a + end if old else _NOTHING}+++ {b + end if new else _NOTHING}"
    return header + names + b"".join(_hunks(split_lines(before), split_lines(after))).decode()


def _modes(old: Entry | None, new: Entry | None) -> str:
    if old and new:
        return "" if old.mode == new.mode else f"old mode {old.mode:o}\nnew mode {new.mode:o}\n"
    return (f"deleted file mode {old.mode:o}\n" if old else "") + (
        f"new file mode {new.mode:o}\n" if new else ""
    )


def _hunks(before: list[bytes], after: list[bytes]) -> Iterator[bytes]:
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, n=_CONTEXT_LINES)
    for line in list(lines)[2:]:
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _is_text(data: bytes) -> bool:
    """A patch is a string that gets stored as JSON, so other bytes travel in the binary form."""
    return b"\0" not in data and data.decode(errors="ignore").encode() == data


def _literal(data: bytes) -> str:
    packed, width = zlib.compress(data), len(_ROW_LENGTHS)
    rows = (packed[start : start + width] for start in range(0, len(packed), width))
    body = "".join(
        f"{_ROW_LENGTHS[len(row) - 1]}{base64.b85encode(row, pad=True).decode()}\n" for row in rows
    )
    return f"literal {len(data)}\n{body}\n"


def _quoted(name: str) -> str:
    escaped = "".join(f"\\{ord(c):03o}" if c < " " or c in '"\\\x7f' else c for c in name)
    return name if escaped == name else f'"{escaped}"'
