"""Train coding agents with reinforcement learning. Each command of the CLI is a function here."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from huerto.errors import HuertoError, InputError

if TYPE_CHECKING:
    from huerto.api.assisting import agent
    from huerto.api.comparing import compare, power
    from huerto.api.converting import tasks_export, tasks_import
    from huerto.api.diagnosing import doctor
    from huerto.api.evaluating import eval
    from huerto.api.exporting import export
    from huerto.api.tasks import tasks_check, tasks_grade, tasks_make
    from huerto.api.training import train

__all__ = [
    "HuertoError",
    "InputError",
    "agent",
    "compare",
    "doctor",
    "eval",
    "export",
    "power",
    "tasks_check",
    "tasks_export",
    "tasks_grade",
    "tasks_import",
    "tasks_make",
    "train",
]

# OpenMP reads this once, as torch is imported. By default its idle threads spin for so long that one busy
# process, such as a sandbox's tests, makes the model four times as slow.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")

# Each is imported on first use, so that a command pays only for its own libraries.
_MODULES = {
    "agent": "assisting",
    "compare": "comparing",
    "doctor": "diagnosing",
    "eval": "evaluating",
    "export": "exporting",
    "power": "comparing",
    "tasks_check": "tasks",
    "tasks_export": "converting",
    "tasks_grade": "tasks",
    "tasks_import": "converting",
    "tasks_make": "tasks",
    "train": "training",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'huerto' has no attribute {name!r}")
        return getattr(import_module(f"huerto.api.{_MODULES[name]}"), name)
