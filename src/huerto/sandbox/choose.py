"""Find out which back ends work on this machine, and open one."""

from __future__ import annotations

import platform
import sys
import threading
from dataclasses import dataclass
from functools import cache
from typing import Literal

from huerto.errors import HuertoError, InputError
from huerto.sandbox.bubblewrap import Bubblewrap
from huerto.sandbox.landlock import Landlock
from huerto.sandbox.sandbox import Backend, Sandbox
from huerto.sandbox.selftest import self_test

_BACKENDS: tuple[Backend, ...] = (Bubblewrap(), Landlock())  # best first
_SANDBOXES = {backend.name: Sandbox(backend) for backend in _BACKENDS}
_lock = threading.Lock()


@dataclass(frozen=True)
class Probe:
    """Whether a back end passed its self-test, with what it is built on or why it failed."""

    name: str
    ok: bool
    detail: str


def open_sandbox(name: Literal["auto", "bubblewrap", "landlock"] = "auto") -> Sandbox:
    """The named back end, or the best one that passes its self-test. There is no unconfined fallback."""
    if name != "auto" and name not in _SANDBOXES:
        raise InputError(f"There is no sandbox named {name!r}. Choose auto, {' or '.join(_SANDBOXES)}.")
    failures = []
    for candidate in _SANDBOXES if name == "auto" else [name]:
        with _lock:
            result = _probe(candidate)
        if result.ok:
            return _SANDBOXES[candidate]
        failures.append(f"{candidate}: {result.detail}")
    raise HuertoError(
        f"No sandbox works here, and commands never run without one ({'; '.join(failures)}). "
        "Use Linux 5.13 or later with Landlock on, or install bubblewrap and allow user namespaces."
    )


def probe() -> list[Probe]:
    with _lock:
        return [_probe(name) for name in _SANDBOXES]


@cache
def _probe(name: str) -> Probe:
    machine = f"{sys.platform} {platform.machine()}"
    if machine not in ("linux x86_64", "linux aarch64"):
        return Probe(name, False, f"it needs Linux on x86_64 or aarch64, not {machine}")
    try:
        detail = _SANDBOXES[name].backend.describe()
        self_test(_SANDBOXES[name])
    except (HuertoError, OSError) as error:
        return Probe(name, False, str(error))
    return Probe(name, True, detail)
