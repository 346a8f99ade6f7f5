"""`terminal`."""

import re
from dataclasses import replace

from huerto.errors import InputError
from huerto.sandbox import Limits
from huerto.sandbox.sandbox import checked_words
from huerto.tools.desk import Desk, Reply, Room, ToolError, shorten

LIMITS = Limits(timeout_s=30)
# With nothing after it, which could hide its status or write its report.
_TEST_RUN = re.compile(
    r"(cd [^\s;|&]+ && )?(\w+=\S* )*"
    r"((\S*python[\d.]* -m )?(pytest|unittest)|(npm|pnpm|yarn|go|cargo|mvn|make)( run)? test|node --test)"
    r"( [^;|&\n]*)?( 2>&1)?"
)


def terminal(room: Room, desk: Desk, command: str) -> Reply:
    try:
        checked_words([command])
    except InputError as error:
        raise ToolError(str(error)) from None
    done, workspace = room.project.site.run(desk.workspace, command, LIMITS)
    status = f"[timed out after {LIMITS.timeout_s:.0f} s]" if done.timed_out else f"[exit {done.exit_code}]"
    text = f"{shorten(done.output.rstrip(), room.max_output_chars)}\n{status}".lstrip("\n")
    ran = _TEST_RUN.fullmatch(command.strip()) and re.search(r"(?i)\b(pass(ed)?|ok|success)\b", done.output)
    passed = bool(ran) and not done.exit_code and not done.timed_out
    if not (changed := set(workspace.differing(desk.workspace))):
        return Reply(text, passed=passed)
    # The agent has not seen what the command wrote, and `undo` takes back edits only.
    views = tuple(view for view in desk.views if view.path not in changed)
    return Reply(text, desk=replace(desk, workspace=workspace, views=views, before_edit=None), passed=passed)
