"""Collect a command's output in bounded memory, without the paths that differ from run to run."""

from __future__ import annotations

import os
from pathlib import Path

_GAP = b"\n[... output cut ...]\n"


class Output:
    """The start and the end of a stream, `max_bytes` in all."""

    def __init__(self, folder: Path, tmp: Path, max_bytes: int) -> None:
        self._folder, self._tmp, self._max_bytes = os.fsencode(folder), os.fsencode(tmp), max_bytes
        self._kept = bytearray()
        self._pending = b""  # may end in the first part of a path
        self._dropped = False

    def add(self, chunk: bytes) -> None:
        self._pending += chunk
        if self._pending.endswith(self._folder):  # a slash may follow
            return
        text, held = self._scrubbed(self._pending), max(len(self._folder), len(self._tmp))
        self._kept += text[:-held]
        self._pending = text[-held:]
        if len(self._kept) > 2 * self._max_bytes:
            del self._kept[self._max_bytes : -self._max_bytes]
            self._dropped = True

    def result(self) -> tuple[str, bool]:
        """The text, and whether part of it was cut."""
        data = bytes(self._kept) + self._scrubbed(self._pending)
        if len(data) <= self._max_bytes and not self._dropped:
            return data.decode(errors="replace"), False
        half = (self._max_bytes - len(_GAP)) // 2
        data = data[:half] + _GAP + data[-half:] if half > 0 else data[: self._max_bytes]
        return data.decode(errors="ignore"), True

    def _scrubbed(self, data: bytes) -> bytes:
        return (
            data.replace(self._tmp, b"$TMPDIR").replace(self._folder + b"/", b"").replace(self._folder, b".")
        )
