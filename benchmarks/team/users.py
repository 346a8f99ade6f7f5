"""Simulated users. Each runs the team's agent on a bug, keeps the edit if it works, and is careless."""

import random
import threading
import time
from dataclasses import dataclass

import httpx
from team.agent import fix

from huerto.suite import Projects
from huerto.tasks import project_of, start_of, verify
from huerto.types import Task

MISTAKES = 0.05  # keeps a wrong edit, or throws a right one away
SILENT = 0.2
REPEATED = 0.1
LATEST_S = 10
COMPLAINS = {True: 0.05, False: 0.6}  # by whether the bug is gone


@dataclass(frozen=True)
class Visit:
    id: str
    kept: bool
    dissatisfied: bool
    seconds: float


def visit(
    projects: Projects, task: Task, url: str, key: str, dice: random.Random, model: str = "auto"
) -> Visit:
    start = start_of(project := project_of(projects, task), task)
    files = {
        path: start.read(path).decode() for path in start.paths() if path.endswith(".py") and "/" not in path
    }
    began, before = time.monotonic(), dict(files)
    id = fix(task.statement, files, url, key, model)
    seconds, workspace = time.monotonic() - began, start
    for path, text in files.items() - before.items():
        workspace = workspace.write(path, text.encode())
    works = bool(verify(project, task, workspace).success)
    return Visit(id, works != (dice.random() < MISTAKES), dice.random() < COMPLAINS[works], seconds)


def tell(seen: Visit, url: str, key: str, dice: random.Random, client: httpx.Client) -> None:
    def send() -> None:
        body = {"id": seen.id, "kept": float(seen.kept), "dissatisfied": seen.dissatisfied}
        client.post(
            f"{url}/feedback", json=body, headers={"Authorization": f"Bearer {key}"}
        ).raise_for_status()

    for _ in range((dice.random() >= SILENT) * (1 + (dice.random() < REPEATED))):
        (timer := threading.Timer(dice.uniform(0, LATEST_S), send)).daemon = True
        timer.start()
