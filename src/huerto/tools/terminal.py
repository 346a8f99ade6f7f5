"""`terminal`."""

import os
from dataclasses import replace

from huerto.sandbox import Limits, run_in
from huerto.tools.desk import Desk, Reply, Room, shorten

LIMITS = Limits(timeout_s=30)


def terminal(room: Room, desk: Desk, command: str) -> Reply:
    search_path = os.pathsep.join([str(room.interpreter.path.parent), "/usr/local/bin", os.defpath])
    done, workspace = run_in(
        room.sandbox,
        desk.workspace,
        ["sh", "-c", command],
        readable=room.interpreter.readable,
        hidden=room.interpreter.hidden,
        env={"PATH": search_path},
        limits=LIMITS,
    )
    status = f"[timed out after {LIMITS.timeout_s:.0f} s]" if done.timed_out else f"[exit {done.exit_code}]"
    text = f"{shorten(done.output.rstrip(), room.max_output_chars)}\n{status}".lstrip("\n")
    if workspace.digest == desk.workspace.digest:
        return Reply(text)
    # The agent has not seen what the command wrote, and `undo` takes back edits only.
    views = tuple(
        v for v in desk.views if workspace.changes.get(v.path, ...) == desk.workspace.changes.get(v.path, ...)
    )
    return Reply(text, desk=replace(desk, workspace=workspace, views=views, before_edit=None))
