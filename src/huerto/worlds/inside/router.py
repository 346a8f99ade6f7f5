"""Passes huerto's requests to instances, and ends one that hangs. It runs none of the user's code.

A request is a line of JSON. A reply is the request's number, a space and a line of JSON.
"""

from __future__ import annotations

import json
import os
import resource
import signal
import socket
import sys
import threading
from contextlib import suppress
from typing import Any

from .instance import serve

MAX_REPLY_BYTES = 4 << 20
_TEMPLATE = 0


class _Line:
    """The way to one instance, which first says its process id."""

    def __init__(self, channel: socket.socket) -> None:
        self.channel, self.replies, self.lock = channel, channel.makefile("rb"), threading.Lock()
        self.pid = int(self.replies.readline())
        self.is_open = True

    def ask(self, request: dict[str, Any], descriptors: list[int]) -> bytes:
        with self.lock:
            if not self.is_open:
                return _fault("lost")
            try:
                self.channel.settimeout(request["timeout_s"])
                socket.send_fds(self.channel, [b"."], descriptors)
                self.channel.sendall(json.dumps(request).encode() + b"\n")
                reply = self.replies.readline(MAX_REPLY_BYTES)
                kind = "" if reply.endswith(b"\n") else "size" if len(reply) == MAX_REPLY_BYTES else "crash"
            except OSError as error:
                kind = "timeout" if isinstance(error, socket.timeout) else "crash"
            if kind or request["op"] == "close":
                self.is_open = False
                with suppress(OSError):
                    os.killpg(self.pid, signal.SIGKILL)
                self.replies.close()
                self.channel.close()
            return _fault(kind) if kind else reply


def _fault(kind: str) -> bytes:
    return json.dumps({"ended": kind}).encode() + b"\n"


def _answer(lines: dict[int, _Line], request: dict[str, Any]) -> bytes:
    if (line := lines.get(request["on"])) is None:
        return _fault("lost")
    if request["op"] != "copy":
        reply = line.ask(request, [])
    else:
        ours, theirs = socket.socketpair()
        ours.settimeout(request["timeout_s"])
        with theirs:
            reply = line.ask(request, [theirs.fileno()])
        with suppress(OSError, ValueError):  # there is no copy, as its first request finds
            lines[request["to"]] = _Line(ours)
    if not line.is_open:
        lines.pop(request["on"], None)
    return reply


def main() -> None:
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        ours.close()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # no instance holds the channel, whatever it prints
        serve(theirs)
    theirs.close()
    lines, writing = {_TEMPLATE: _Line(ours)}, threading.Lock()

    def handle(request: dict[str, Any]) -> None:
        reply = _answer(lines, request)
        with writing:
            sys.stdout.buffer.write(b"%d %b" % (request["id"], reply))
            sys.stdout.buffer.flush()

    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    threading.stack_size(1 << 19)  # stacks count against the limit on memory
    for text in sys.stdin.buffer:
        threading.Thread(target=handle, args=(json.loads(text),), daemon=True).start()
