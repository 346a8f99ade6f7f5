"""The processes below the warden. It adopts orphans, so none can leave by forking twice."""

# Importing pathlib would slow the start of every command.
# ruff: noqa: PTH123, PTH208

from __future__ import annotations

import os

_SIGKILL = 9


class Member:
    """A row of /proc."""

    def __init__(self, pid: int) -> None:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            fields = file.read().rpartition(b")")[2].split()
        if not fields:
            raise ProcessLookupError(pid)
        self.pid, self.parent, self.group = pid, int(fields[1]), int(fields[2])
        self.resident_bytes = int(fields[21]) * os.sysconf("SC_PAGE_SIZE")

    def own_bytes(self) -> int:
        """Its resident memory, with each page divided among the processes that share it."""
        try:
            with open(f"/proc/{self.pid}/smaps_rollup", "rb") as file:
                return next(int(line.split()[1]) << 10 for line in file if line.startswith(b"Pss:"))
        except (OSError, StopIteration):
            return self.resident_bytes


def members() -> list[Member]:
    children: dict[int, list[Member]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            member = Member(int(name))
        except OSError:  # it ended meanwhile
            continue
        children.setdefault(member.parent, []).append(member)
    found = children.pop(os.getpid(), [])
    for member in found:
        found.extend(children.pop(member.pid, []))
    return found


def holds(pid: int) -> bool:
    """Whether a process or thread is below the warden."""
    while pid > 1:
        pid = Member(pid).parent
        if pid == os.getpid():
            return True
    return False


def end_all() -> None:
    """Kill and reap until the kernel says that no child is left."""
    try:
        while True:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            doomed = members()
            # A group dies at once, so it cannot outrun the scan by forking.
            groups = {member.group for member in doomed} - {os.getpgrp(), 0, -1}
            for target in [-group for group in groups] + [member.pid for member in doomed]:
                try:
                    os.kill(target, _SIGKILL)
                except ProcessLookupError:
                    continue
            if doomed:
                os.waitpid(-1, 0)
    except ChildProcessError:
        return
