"""One sandbox that has loaded an environment's code, and the instances in it."""

from __future__ import annotations

import asyncio
import itertools
import json
import shutil
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from huerto.sandbox import Interpreter, Limits, Relay, Sandbox
from huerto.sandbox.scratch import remove_tree, scratch
from huerto.tools.desk import shorten
from huerto.worlds.about import WorldFault, blanked
from huerto.worlds.source import LIBRARIES, Source

_START = "import sys; from _huerto.router import main; sys.path.remove(''); main()"
_INSTANCE_MB, _DESIGNED_MB, _WORKER_MB, _MAX_PROCESSES = 1024, 256, 4096, 4096
GRACE_S = 30  # the worker keeps the time. This is for one that has itself stopped
_DOING = {
    **dict.fromkeys(("load", "adopt", "describe"), "loading"),
    **{"build": "the constructor", "call": "the function", "batch": "an episode"},
}
_ENDS = {
    "timeout": ("timeout", "took over {timeout_s:g} s. Look for an endless loop or a wait."),
    "crash": ("crash", "ended its process. Look for an exit, or a crash in native code."),
    "size": ("interface", "gave over 4 MB. Give less."),
}


class Lost(WorldFault):
    """An instance is gone, perhaps through another's fault."""


@dataclass(frozen=True)
class Plan:
    """What a worker runs, and with which rights."""

    source: Source
    step_s: float
    load_s: float
    hosts: tuple[str, ...] = ()
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)


class Worker:
    """Starting one blocks. It is tied to no event loop."""

    def __init__(self, plan: Plan, sandbox: Sandbox, python: Interpreter) -> None:
        self.plan, self.is_running = plan, True
        self.instances: set[int] = set()
        self._numbers, self._outbox = itertools.count(1), SimpleQueue[bytes | None]()
        self._waiting: dict[int, Future[dict[str, Any]]] = {}
        self._closing, source = threading.Lock(), plan.source
        with ExitStack() as resources:
            folder = scratch().new_folder("world-")
            resources.callback(remove_tree, folder)
            shutil.copytree(Path(__file__).parent / "inside", folder / "_huerto")
            file, readable, hidden = source.lay_out(folder)
            self._relay = relay = Relay(plan.hosts)
            resources.callback(relay.close)
            self._process = sandbox.spawn(
                [python.path, "-c", _START],
                folder,
                readable=(*python.readable, *readable),
                hidden=(*python.hidden, *hidden),
                env=plan.secrets,
                limits=Limits(memory_mb=_WORKER_MB, max_processes=_MAX_PROCESSES, routes=relay.routes),
            )
            resources.callback(self._process.kill)
            self._resources = resources.pop_all()
        for job in (self._write, self._read):
            threading.Thread(target=job, daemon=True).start()
        orders = {
            "file": str(file),
            "text": source.text,
            "class": source.wanted,
            "is_environment": source.is_environment,
            "imports": [str(file.parent)] if source.file else [],
            "library": LIBRARIES.get(source.kind),
            "install": f"Run: pip install 'huerto[{source.kind}]'",
            "addresses": relay.addresses if plan.hosts else {},
            "memory_bytes": (_DESIGNED_MB if source.is_designed else _INSTANCE_MB) << 20,
            "is_designed": source.is_designed,
            "bases": source.bases,
        }
        try:
            self.declared = self._value("load", self.send(0, "load", orders).result(plan.load_s + GRACE_S))
        except BaseException as error:
            self.close()
            if isinstance(error, TimeoutError):
                self._value("load", {"ended": "timeout"})
            raise

    def send(self, on: int, op: str, *arguments: Any, to: int = 0) -> Future[dict[str, Any]]:
        """It takes no lock, since a finalizer calls it."""
        id, reply = self.new_number(), Future[dict[str, Any]]()
        reply.set_running_or_notify_cancel()
        request = {
            "id": id,
            "on": on,
            "op": op,
            "arguments": arguments,
            "to": to,
            "timeout_s": self._limit_s(op),
        }
        line = json.dumps(request).encode() + b"\n"
        self._waiting[id] = reply
        self._outbox.put(line)
        if not self.is_running:
            self._give_up()
        return reply

    async def ask(self, on: int, op: str, *arguments: Any, to: int = 0) -> Any:
        try:
            async with asyncio.timeout(self._limit_s(op) + GRACE_S):
                reply = await asyncio.wrap_future(self.send(on, op, *arguments, to=to))
        except TimeoutError:
            reply = {"ended": "lost"}
        if "ended" in reply and on == 0:
            self.close()
            reply = {"ended": "lost"}
        return self._value(op, reply)

    def new_number(self) -> int:
        return next(self._numbers)

    def close(self) -> None:
        self.is_running = False
        self._outbox.put(None)
        with self._closing:
            self._resources.close()

    def _limit_s(self, op: str) -> float:
        is_slow = op in ("load", "build", "describe") or (op == "reset" and self.plan.source.kind)
        return self.plan.load_s if is_slow else self.plan.step_s

    def _value(self, op: str, reply: dict[str, Any]) -> Any:
        if "value" in reply:
            return reply["value"]
        scratch().check_running()
        move, op = reply.get("move") or (None, op)
        doing = f"{self.plan.source.label}: {_DOING.get(op, f'{op}()')}"
        if "fault" not in reply and reply.get("ended") not in _ENDS:
            if f"{_WORKER_MB} MB of memory" in self._process.stderr_tail():
                raise Lost(
                    "memory", f"{doing} was ended, as its episodes used over {_WORKER_MB} MB. Use less."
                )
            raise Lost("crash", f"{doing} lost its sandbox. Look for a signal to other processes.")
        if "fault" in reply:
            kind, text = reply["fault"]
        elif self.plan.source.is_designed and reply["ended"] == "crash":  # it cannot exit: a timer ended it
            kind, text = "timeout", "took too long in one operation. Use smaller numbers and ranges."
        else:
            kind, text = _ENDS[reply["ended"]]
            text = text.format(timeout_s=self._limit_s(op))
        kind = "load" if kind == "crash" and op in ("load", "adopt", "build") else kind
        raise WorldFault(kind, f"{doing} {shorten(text, 2000)} {self._relay.failure}".strip(), move)

    def _write(self) -> None:
        with suppress(OSError, ValueError):
            while line := self._outbox.get():
                self._process.stdin.write(line)
                self._process.stdin.flush()

    def _read(self) -> None:
        with suppress(OSError, ValueError, KeyError, RecursionError):
            for line in self._process.stdout:
                id, _, text = line.partition(b" ")
                reply = blanked(json.loads(text), self.plan.secrets)
                self._waiting.pop(int(id)).set_result(reply if isinstance(reply, dict) else {})
        self.close()
        self._give_up()

    def _give_up(self) -> None:
        with suppress(KeyError):
            while True:
                self._waiting.popitem()[1].set_result({"ended": "lost"})
