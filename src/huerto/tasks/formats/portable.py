"""What every export has in common."""

from __future__ import annotations

from huerto.sandbox import Workspace
from huerto.sandbox.entry import Entry
from huerto.types import Command, Task

_INSTALL = "RUN pip install pytest && if [ -f pyproject.toml -o -f setup.py ]; then pip install -e .; fi\n"


def unportable(task: Task) -> str:
    """Why no other harness could run this task, if none could."""
    spec = task.spec
    if spec.fact or (spec.goal and not isinstance(spec.goal, Command)):
        return "needs huerto's own verifier or simulated user"
    if spec.setup.services or spec.setup.image:
        return "needs a service or an image"
    return "" if spec.patch or spec.solution else "has no reference solution"


def own_files(workspace: Workspace) -> dict[str, Entry | None]:
    """Without the links to packages that are installed on this machine."""
    base = workspace.base
    return {
        path: entry
        for path, entry in workspace.entries().items()
        if base.origin / path not in base.dependencies
    }


def dockerfile(image: str, copying: str, workdir: str, *, python: bool) -> str:
    return f"FROM {image}\n{copying}\nWORKDIR {workdir}\n" + _INSTALL * python
