"""Gives a command its ways out: a connection to a routed address is swapped for one to a Unix socket.

The command never holds a network socket of the machine's, and a connected Unix socket leads nowhere else.
"""

# ruff: noqa: PTH123
from __future__ import annotations

import _socket
import errno
import fcntl
import os
import struct

HOST, PORT = "127.0.0.1", 8642
CALLS = ("socket", "connect")
ADDRESS_BYTES = 8

_ADD_DESCRIPTOR, _AT_NUMBER = 0x40182103, 1


def blank(listener: int, ticket: int, kind: int) -> int:
    """In place of a new socket, one whose peer is gone. Returns its number in the command."""
    ours, theirs = _socket.socketpair()
    try:
        return _hand_over(listener, ticket, theirs, kind, None)
    finally:
        ours.close()
        theirs.close()


def address(host: str, port: int) -> bytes:
    """As a command gives it to `connect`."""
    return struct.pack("H", _socket.AF_INET) + struct.pack("!H", port) + _socket.inet_aton(host)


def connect(listener: int, ticket: int, pid: int, number: int, path: str) -> int:
    """Puts a connection to `path` at the command's descriptor. Returns an error number, or 0."""
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        with open(f"/proc/{pid}/fdinfo/{number}") as facts:
            flags = next(int(line.split()[1], 8) for line in facts if line.startswith("flags:"))
        folder = os.open(os.path.dirname(path), os.O_PATH)  # noqa: PTH120 (a socket's path must be short)
        try:
            connection.connect(f"/proc/self/fd/{folder}/{path.rpartition('/')[2]}")
        finally:
            os.close(folder)
        _hand_over(listener, ticket, connection, flags, number)
    except OSError:
        return errno.ECONNREFUSED
    finally:
        connection.close()
    return 0


def _hand_over(listener: int, ticket: int, socket: _socket.socket, flags: int, number: int | None) -> int:
    socket.setblocking(not flags & os.O_NONBLOCK)
    how = 0 if number is None else _AT_NUMBER
    order = struct.pack("QIIII", ticket, how, socket.fileno(), number or 0, flags & os.O_CLOEXEC)
    return int(fcntl.ioctl(listener, _ADD_DESCRIPTOR, bytearray(order)))
