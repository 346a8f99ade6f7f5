"""`read`, `grep` and `ls`."""

import posixpath
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate

import regex

from huerto.sandbox.listing import within
from huerto.tools.desk import Desk, Reply, Room, ToolError, View, normal_path
from huerto.tools.symbols import symbols

_GREP_TIMEOUT_S = 5.0
_MAX_PATTERN_CHARS = 500
_MAX_MATCH_CHARS = 200


def read(room: Room, desk: Desk, path: str, part: str = "") -> Reply:
    path = normal_path(path)
    lines = desk.lines(path)
    wanted = _part(desk, path, part.strip(), len(lines))
    sizes = accumulate(len(lines[index]) + 1 for index in wanted)
    shown = wanted[: sum(size <= room.max_output_chars for size in sizes)]
    if not shown:
        return Reply(f"{lines[wanted.start][: room.max_output_chars]}\n[line {wanted.start + 1} is cut]")
    text = "\n".join(lines[shown.start : shown.stop])
    rest = f"\n[lines {shown.stop + 1}-{wanted.stop} are cut]" if shown != wanted else ""
    return Reply((text or "[empty]") + rest, (View(path, shown),))


def _part(desk: Desk, path: str, part: str, count: int) -> range:
    if not part:
        return range(count)
    if numbers := regex.fullmatch(r"(\d{1,9})(?:\s*[-:]\s*(\d{1,9}))?", part):
        lines = range(max(int(numbers[1]) - 1, 0), min(int(numbers[2] or numbers[1]), count))
        if not lines:
            raise ToolError(f"{path} has lines 1-{count}")
        return lines
    found = [s for s in symbols(desk.text(path)) if part in (s.name, s.name.rpartition(".")[2])]
    if not found:
        raise ToolError(f'no function or class {part} in {path}; use grep, or give lines such as "1-20"')
    # The last definition is the one that counts, as after overloads.
    return max(reversed(found), key=lambda symbol: symbol.name == part).lines


def ls(room: Room, desk: Desk, path: str = ".") -> Reply:
    """Every file if they all fit. Otherwise one level, with the number of files in each folder."""
    under = normal_path(path)
    names = [name for name in desk.workspace.paths() if within(name, [under])]
    if not names and under != ".":
        raise ToolError(f"no file or folder matches {path}; use ls() for the root")
    if sum(len(name) + 1 for name in names) > room.max_output_chars:
        depth = 1 + posixpath.commonpath(names).count("/") + bool(posixpath.commonpath(names))
        counts = Counter(
            "/".join(parts[:depth]) + "/" * (len(parts) > depth) for parts in (n.split("/") for n in names)
        )
        names = [f"{name} ({count} files)" if name.endswith("/") else name for name, count in counts.items()]
    fitting = sum(size <= room.max_output_chars for size in accumulate(len(name) + 1 for name in names))
    rest = [f"[{len(names) - fitting} more are cut]"] * (fitting < len(names))
    paths = tuple(regex.sub(r"/ \(\d+ files\)$", "", name) for name in names[:fitting])
    return Reply("\n".join([*names[:fitting], *rest]) or "[empty]", paths=paths)


def grep(room: Room, desk: Desk, pattern: str, path: str = ".") -> Reply:
    rows: list[str] = []
    views: list[View] = []
    size = 0
    for name, index, line in _matches(desk, pattern, normal_path(path)):
        row = f"{name}:{index + 1}:{line[:_MAX_MATCH_CHARS]}"
        size += len(row) + 1
        if size > room.max_output_chars:
            rows.append("[more matches are cut]")
            break
        rows.append(row)
        if len(line) <= _MAX_MATCH_CHARS:
            views.append(View(name, range(index, index + 1)))
    return Reply("\n".join(rows) or "no match", tuple(views))


def _matches(desk: Desk, pattern: str, under: str) -> Iterator[tuple[str, int, str]]:
    deadline = time.monotonic() + _GREP_TIMEOUT_S
    # Counted repeats are unrolled when a pattern is compiled, which no time-out covers.
    if len(pattern) > _MAX_PATTERN_CHARS or regex.search(r"\{\s*[\d,\s]*\d{3}|[)}]\{", pattern):
        raise ToolError("the pattern is too large; use a shorter one, or grep in the terminal")
    try:
        compiled = regex.compile(pattern)
        for name in desk.workspace.paths():
            if under in (".", name) or name.startswith(under + "/"):
                with suppress(ToolError):
                    for index, line in enumerate(desk.lines(name)):
                        if compiled.search(line, timeout=max(deadline - time.monotonic(), 1e-3)):
                            yield name, index, line
    except (regex.error, RecursionError) as error:
        raise ToolError(f"bad regular expression: {error}") from None
    except TimeoutError:
        raise ToolError("the search took too long; use a simpler pattern or a path") from None
