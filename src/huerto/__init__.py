"""Train coding agents with reinforcement learning. Each command of the CLI is a function here."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from huerto.errors import HuertoError, InputError

if TYPE_CHECKING:
    from huerto.api.assisting import agent
    from huerto.api.checking import env_check
    from huerto.api.comparing import compare, power
    from huerto.api.converting import tasks_export, tasks_import
    from huerto.api.designing import design
    from huerto.api.diagnosing import doctor
    from huerto.api.distilling import skills
    from huerto.api.evaluating import eval
    from huerto.api.exporting import export
    from huerto.api.operating import forget, rollback
    from huerto.api.rigging import rig
    from huerto.api.serving import serve
    from huerto.api.tasks import tasks_check, tasks_grade, tasks_make
    from huerto.api.training import train
    from huerto.api.watching import watch
    from huerto.labs.running import lab
    from huerto.training.report import Report
    from huerto.types import Episode

__all__ = [
    "Episode",
    "HuertoError",
    "InputError",
    "Report",
    "agent",
    "compare",
    "design",
    "doctor",
    "env_check",
    "eval",
    "export",
    "forget",
    "lab",
    "power",
    "rig",
    "rollback",
    "serve",
    "skills",
    "tasks_check",
    "tasks_export",
    "tasks_grade",
    "tasks_import",
    "tasks_make",
    "train",
    "watch",
]

# OpenMP reads this once, as torch is imported. By default its idle threads spin for so long that one busy
# process, such as a sandbox's tests, makes the model four times as slow.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")

# Each is imported on first use, so that a command pays only for its own libraries.
_MODULES = {
    "Episode": "types",
    "Report": "training.report",
    "agent": "api.assisting",
    "compare": "api.comparing",
    "design": "api.designing",
    "doctor": "api.diagnosing",
    "env_check": "api.checking",
    "eval": "api.evaluating",
    "export": "api.exporting",
    "forget": "api.operating",
    "lab": "labs.running",
    "power": "api.comparing",
    "rig": "api.rigging",
    "rollback": "api.operating",
    "serve": "api.serving",
    "skills": "api.distilling",
    "tasks_check": "api.tasks",
    "tasks_export": "api.converting",
    "tasks_grade": "api.tasks",
    "tasks_import": "api.converting",
    "tasks_make": "api.tasks",
    "train": "api.training",
    "watch": "api.watching",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'huerto' has no attribute {name!r}")
        return getattr(import_module(f"huerto.{_MODULES[name]}"), name)
