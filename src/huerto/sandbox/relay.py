"""Carries a command's connections to the hosts that it may reach. Names are resolved here, outside."""

from __future__ import annotations

import ipaddress
import os
import re
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress

from huerto.errors import InputError
from huerto.sandbox.scratch import remove_tree, scratch

_STAND_INS = ipaddress.IPv4Address("127.86.42.1")
_CONNECT_S = 5


def host_and_port(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([\w-]{1,63}(?:\.[\w-]{1,63})*\.?)):(\d{1,5})", text.lower())
    if not found or not 0 < int(found[3]) < 1 << 16:
        raise InputError(f"{text!r} is not a host and a port. Write HOST:PORT, as in db.example.com:5432.")
    return found[1] or found[2], int(found[3])


class Relay:
    """`routes` is for `Limits`. `addresses` gives the IPv4 address at which the command finds each name."""

    def __init__(self, hosts: Sequence[str]) -> None:
        targets = [host_and_port(host) for host in hosts]
        self.addresses = {"localhost": "127.0.0.1"}
        self.failure = ""  # the command sees only a connection that closes
        self._folder, self._listeners = scratch().new_folder("relay-"), list[socket.socket]()
        routes, folder = [], os.open(self._folder, os.O_PATH)
        for number, (host, port) in enumerate(targets):
            try:
                address = str(ipaddress.IPv4Address(host))
            except ValueError:
                address = self.addresses.setdefault(host, str(_STAND_INS + number))
            # A socket's path must be short.
            listener = socket.create_server(f"/proc/self/fd/{folder}/{number}", family=socket.AF_UNIX)
            self._listeners.append(listener)
            threading.Thread(target=self._accept, args=(listener, host, port), daemon=True).start()
            routes.append((address, port, str(self._folder / str(number))))
        os.close(folder)
        self.routes = tuple(routes)

    def close(self) -> None:
        """A connection that is open ends with the command."""
        for listener in self._listeners:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
        remove_tree(self._folder)

    def _accept(self, listener: socket.socket, host: str, port: int) -> None:
        with listener, suppress(OSError):
            while True:
                inner, _ = listener.accept()
                threading.Thread(target=self._carry, args=(inner, host, port), daemon=True).start()

    def _carry(self, inner: socket.socket, host: str, port: int) -> None:
        with inner:
            try:
                outer = socket.create_connection((host, port), _CONNECT_S)
            except OSError as error:
                self.failure = f"{host}:{port} cannot be reached: {error.strerror or error}."
                return
            self.failure = ""
            with outer:
                outer.settimeout(None)
                outer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                (back := threading.Thread(target=_pour, args=(outer, inner), daemon=True)).start()
                _pour(inner, outer)
                back.join()


def _pour(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
