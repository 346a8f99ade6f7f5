"""Start one command, hold it to its limits, and leave nothing of it behind.

The lifeline is a pipe from huerto. It becomes readable on a kill, and also when huerto dies.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import select
import struct
import time

from . import broker, confine, tree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CENSUS_INTERVAL_S = 0.25
_KILLED: int = 128 + _signal.SIGKILL


def main(lifeline: int) -> None:
    with os.fdopen(lifeline, "rb", closefd=False) as orders:
        plan = marshal.load(orders)
    for descriptor in (lifeline, plan["lease"]):
        os.set_inheritable(descriptor, False)
    confine.prctl(confine.PR_SET_CHILD_SUBREAPER, 1)
    signals = _signal_pipe()
    ours, theirs = _socket.socketpair()
    if (command := os.fork()) == 0:
        try:
            confine.become(plan, theirs)
        except Exception as error:
            os.write(2, f"{error}\n".encode(errors="replace"))
        finally:
            os._exit(1)
    try:
        theirs.close()
        for descriptor in (0, 1, plan["announce"], *plan["descriptors"]):
            os.close(descriptor)
        exit_code = _watch(plan, command, lifeline, signals, _receive_listener(ours))
    except BaseException as error:
        tree.end_all()
        os.write(2, f"{error!r}\n".encode(errors="replace"))
        os.kill(os.getpid(), _signal.SIGKILL)  # every exit code is taken by the command
        raise
    tree.end_all()
    os._exit(exit_code)


def _signal_pipe() -> int:
    """A pipe that wakes the loop when a child ends, or the warden is told to."""
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    _signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (_signal.SIGCHLD, _signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP):
        _signal.signal(number, lambda *_: None)
    return reader


def _receive_listener(channel: _socket.socket) -> int | None:
    _, attached, _, _ = channel.recvmsg(1, _socket.CMSG_SPACE(4))
    return struct.unpack("i", attached[0][2])[0] if attached else None


def _watch(plan: dict[str, Any], command: int, lifeline: int, signals: int, listener: int | None) -> int:
    poller = select.poll()
    for descriptor in (lifeline, signals, listener):
        if descriptor is not None:
            poller.register(descriptor, select.POLLIN)
    census_at = time.monotonic() + _CENSUS_INTERVAL_S
    while True:
        for descriptor, events in poller.poll(max(census_at - time.monotonic(), 0) * 1000):
            if descriptor == lifeline:
                return _KILLED
            if descriptor == signals:
                if set(os.read(signals, 1 << 16)) != {_signal.SIGCHLD}:
                    raise InterruptedError("the warden was told to stop")
                if (exit_code := _reap(command)) is not None:
                    return exit_code
            elif events & select.POLLIN:
                broker.answer(
                    descriptor, plan["brokering"][1], plan["writable"], plan["routes"], plan["loopback"]
                )
            else:
                poller.unregister(descriptor)
        if time.monotonic() >= census_at:
            if excess := _excess(plan):
                os.write(2, f"\nKilled: the command used more than {excess}.\n".encode())
                return _KILLED
            census_at = time.monotonic() + _CENSUS_INTERVAL_S


def _reap(command: int) -> int | None:
    """Reap adopted orphans too. Returns the command's exit code if it has ended."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == command:
            code = os.waitstatus_to_exitcode(ended[1])
            return code if code >= 0 else 128 - code
    return None


def _excess(plan: dict[str, Any]) -> str:
    """The kernel's limits are for each process, and the one on their number does not bind root."""
    members = tree.members()
    if len(members) > plan["max_processes"]:
        return f"{plan['max_processes']} processes"
    # The second sum is slower, and counts once what forks share.
    if (
        sum(member.resident_bytes for member in members) > plan["memory_bytes"]
        and sum(member.own_bytes() for member in members) > plan["memory_bytes"]
    ):
        return f"{plan['memory_bytes'] >> 20} MB of memory"
    return ""
