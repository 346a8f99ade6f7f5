"""Runs a check that is a command with the guard on its Python processes."""

from __future__ import annotations

import json
import secrets
from collections.abc import Sequence

from huerto.sandbox import Container, Limits, Workspace, on_disk
from huerto.suite.pool import PACKAGE, install_worker
from huerto.suite.site import Site


def command_tricks(
    site: Site, workspace: Workspace, command: str, limits: Limits, tests: Sequence[str]
) -> set[str]:
    """`tests` are the files that belong to the check. Nothing is watched in a container."""
    if isinstance(site.sandbox, Container):
        return set()
    home, notes = install_worker(), f".watched-{secrets.token_hex(8)}"
    with on_disk(workspace.write(f"{notes}/test_files", json.dumps(tests).encode())) as folder:
        env = site.environment(folder.path, home / PACKAGE / "startup", home)
        env |= {
            "HUERTO_ROOT": str(folder.path),
            "HUERTO_NOTES": notes,
            "PYTEST_PLUGINS": f"{PACKAGE}.checks_plugin",
        }
        done = site.run_at(folder.path, command, limits, [home], env)
        after = folder.capture(workspace)
    left = (
        after.read(path) for path in after.overlay if path.startswith((f"{notes}/tricks", f"{notes}/running"))
    )
    found = {line for data in left for line in data.decode(errors="replace").splitlines()}
    return found | ({"passes its check only unwatched"} if done.exit_code else set())
