"""`terminal`."""

from dataclasses import replace

from huerto.errors import InputError
from huerto.sandbox import Limits
from huerto.sandbox.sandbox import checked_words
from huerto.tools.desk import Desk, Reply, Room, ToolError, shorten

LIMITS = Limits(timeout_s=30)


def terminal(room: Room, desk: Desk, command: str) -> Reply:
    try:
        checked_words([command])
    except InputError as error:
        raise ToolError(str(error)) from None
    done, workspace = room.project.site.run(desk.workspace, command, LIMITS)
    status = f"[timed out after {LIMITS.timeout_s:.0f} s]" if done.timed_out else f"[exit {done.exit_code}]"
    text = f"{shorten(done.output.rstrip(), room.max_output_chars)}\n{status}".lstrip("\n")
    if not (changed := set(workspace.differing(desk.workspace))):
        return Reply(text)
    # The agent has not seen what the command wrote, and `undo` takes back edits only.
    views = tuple(view for view in desk.views if view.path not in changed)
    return Reply(text, desk=replace(desk, workspace=workspace, views=views, before_edit=None))
