"""`doctor`: what this machine offers."""

import os
import platform
from dataclasses import dataclass
from importlib.metadata import version

from huerto.sandbox import Probe, probe
from huerto.sandbox.container import engine


@dataclass(frozen=True)
class Machine:
    ok: bool  # whether there is a sandbox, without which nothing runs
    sandboxes: list[Probe]
    container_engine: str | None
    device: str
    dtype: str
    cores: int
    memory_gb: float
    versions: dict[str, str]


def doctor() -> Machine:
    """Run each sandbox's self-test, and find the device and the precision that a model would use."""
    from huerto.model import hardware

    sandboxes, device = probe(), hardware.default_device()
    return Machine(
        ok=any(sandbox.ok for sandbox in sandboxes),
        sandboxes=sandboxes,
        container_engine=engine(),
        device=hardware.describe(device),
        dtype=str(hardware.default_dtype(device)).removeprefix("torch."),
        cores=os.cpu_count() or 1,
        memory_gb=round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30, 1),
        versions={"python": platform.python_version()}
        | {n: version(n) for n in ("huerto", "torch", "transformers")},
    )
