"""Workspaces that fork, and a sandbox in which commands run on them."""

from huerto.sandbox.base import Base
from huerto.sandbox.choose import Probe, open_sandbox, probe
from huerto.sandbox.container import Container
from huerto.sandbox.folder import Folder, on_disk, run_in
from huerto.sandbox.interpreter import Interpreter
from huerto.sandbox.process import Process
from huerto.sandbox.relay import Relay
from huerto.sandbox.sandbox import Completed, Limits, Sandbox
from huerto.sandbox.workspace import Workspace

__all__ = [
    "Base",
    "Completed",
    "Container",
    "Folder",
    "Interpreter",
    "Limits",
    "Probe",
    "Process",
    "Relay",
    "Sandbox",
    "Workspace",
    "on_disk",
    "open_sandbox",
    "probe",
    "run_in",
]
