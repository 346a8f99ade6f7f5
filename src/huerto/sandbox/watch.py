"""Hears from the kernel which paths of a folder were touched, so that a large one need not be searched."""

from __future__ import annotations

from inotify_simple import INotify, flags

_EVENTS = (
    flags.MODIFY
    | flags.ATTRIB
    | flags.CLOSE_WRITE
    | flags.CREATE
    | flags.DELETE
    | flags.MOVED_FROM
    | flags.MOVED_TO
)
EVERYTHING = ""


class Watch:
    """A path stands for all that is below it. Where the kernel cannot tell, everything counts as touched.

    A write through a hard link is reported under the link's name only. So whoever lets a command make
    one touches the folder itself.
    """

    def __init__(self) -> None:
        self._folders: dict[int, str] = {}
        self._touched = {EVERYTHING}
        self._events: INotify | None
        try:
            self._events = INotify()
        except OSError:  # the user's quota is spent
            self._events = None

    def add(self, descriptor: int, path: str) -> None:
        try:
            if self._events:
                self._folders[self._events.add_watch(f"/proc/self/fd/{descriptor}", _EVENTS)] = path
        except OSError:
            self.close()

    def touched(self) -> set[str]:
        """Since the last `reset`."""
        if self._events is None:
            return {EVERYTHING}
        for event in self._events.read(timeout=0):
            if event.mask & flags.IGNORED:
                self._folders.pop(event.wd, None)
            elif (folder := self._folders.get(event.wd)) is None:  # the queue overflowed
                self._touched.add(EVERYTHING)
            else:
                self._touched.add(f"{folder}/{event.name}".strip("/"))
        return set(self._touched)

    def reset(self) -> None:
        self._touched.clear()

    def close(self) -> None:
        if self._events:
            self._events.close()
        self._events = None
