"""A process that holds one instance of an environment, and forks to copy it."""

from __future__ import annotations

import copy
import json
import os
import random
import shutil
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from . import guard, interface, loading, typed
from .batch import Batch


class _Instance:
    """Each public method is an operation that huerto asks for."""

    def __init__(self, channel: socket.socket) -> None:
        self._root = Path.cwd()
        self._folder: str | None = None
        self._children: list[int] = []
        self._offered: list[int] = []
        self._space: dict[str, Any] = {}
        self._class: Any = None
        self._env: Any = None
        self._file, self._is_library, self._is_designed = "", False, False
        self._batch: Batch | None = None  # of a designed program
        self._begin(channel)

    def _begin(self, channel: socket.socket) -> None:
        os.setpgid(0, 0)  # so that what it starts ends with it
        self._channel = channel
        channel.setblocking(True)
        channel.set_inheritable(False)
        channel.sendall(b"%d\n" % os.getpid())

    def _run(self) -> None:
        while (opening := socket.recv_fds(self._channel, 1, 1))[0]:
            self._offered = opening[1]
            with self._channel.makefile("rb") as lines:
                request = json.loads(lines.readline())
            try:
                if self._batch:
                    guard.wind()
                value = getattr(self, request["op"])(*request["arguments"])
                reply = json.dumps({"value": value}, default=interface.plain)
            except _Forked:
                continue
            except BaseException as error:
                reply = self._fault(*interface.explained(error, self._file))
            self._channel.sendall(reply.encode() + b"\n")

    def _fault(self, kind: str, text: str) -> str:
        return json.dumps({"fault": (kind, text), "move": self._batch and self._batch.doing})

    def _halt(self, kind: str, text: str) -> NoReturn:
        try:
            self._channel.sendall(self._fault(kind, text).encode() + b"\n")
        finally:
            os._exit(1)

    def load(self, plan: dict[str, Any]) -> Any:
        self._file, self._is_library = plan["file"], bool(plan["library"])
        self._space = loading.run(plan)
        if plan["is_designed"]:
            self._is_designed = True
            guard.prepare(plan["bases"])
        if not plan["is_environment"]:
            return None
        self._class = loading.environment_in(self._space, plan["class"])
        return getattr(self._class, "real_system", None)

    def adopt(self, text: str, wanted: str) -> None:
        """A designed program is loaded in each of its instances, so that all of them share a sandbox."""
        self._file, program = guard.FILE, guard.Program(text, self._halt)
        self._class = loading.environment_in(space := program.run(), wanted)
        guard.refuse_real(self._class)
        self._batch = Batch(program, next(name for name, value in space.items() if value is self._class))

    def batch(self, moves: list[list[Any]]) -> list[str]:
        assert self._batch
        return self._batch.play(moves)

    def call(self, name: str, arguments: list[Any]) -> Any:
        return self._space[name](*arguments) if callable(self._space.get(name)) else None

    def build(self, arguments: list[str], settings: dict[str, Any]) -> None:
        self._env = loading.built(self._class, arguments, settings)

    def describe(self) -> dict[str, Any]:
        """A real system's class is described without being built."""
        env = self._class if self._env is None else self._env
        return {
            "tools": typed.described(env),
            "has_solution": callable(getattr(env, "solution", None)),
            "can_copy": self._env is not None and self._can_copy(),
            "recorded_win": getattr(env, "recorded_win", None),
        }

    def reset(self, seed: int) -> str:
        return interface.first(self._env.reset(seed=seed))

    def step(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        return typed.step(self._env, name, arguments, {})

    def solution(self) -> Any:
        return self._env.solution()

    def copy(self) -> bool:
        with socket.socket(fileno=self._offered[0]) as offered:
            if self._env is not None and not self._can_copy():
                return False
            self._children = [pid for pid in self._children if _is_running(pid)]
            dice = random.getstate()
            if pid := os.fork():
                self._children.append(pid)
                return True
            self._channel.close()
            self._children = []
            if not self._is_designed:  # which writes nothing, and would leave its folder behind when halted
                self._move_out()
            if self._env is not None:
                random.setstate(dice)  # a fork draws a new seed
                if hasattr(self._env, "__deepcopy__"):
                    self._original, self._env = self._env, copy.deepcopy(self._env)
            elif "numpy.random" in sys.modules:  # or a file that ignores its seed would seem to repeat itself
                sys.modules["numpy.random"].seed()
            self._begin(offered.dup())
        raise _Forked

    def close(self) -> None:
        try:
            getattr(self._env, "close", lambda: None)()
        finally:
            if self._folder:
                shutil.rmtree(self._folder, ignore_errors=True)

    def _move_out(self) -> None:
        self._folder = tempfile.mkdtemp(dir=self._root)
        os.chdir(self._folder)
        if not self._is_library:  # whose episodes share what it compiles there
            os.environ["TMPDIR"] = tempfile.tempdir = self._folder

    def _can_copy(self) -> bool:
        """A fork would share files, connections and processes with its parent."""
        with suppress(Exception):
            if getattr(self._env, "copyable", True) and not (
                self._folder and any(Path(self._folder).iterdir())
            ):
                copy.deepcopy(self._env)
                return True
        return False


class _Forked(BaseException):
    """The copy leaves the reply to its parent."""


def _is_running(pid: int) -> bool:
    with suppress(ChildProcessError):
        return not os.waitpid(pid, os.WNOHANG)[0]
    return False


def serve(channel: socket.socket) -> NoReturn:
    try:
        _Instance(channel)._run()
    finally:
        os._exit(1)
