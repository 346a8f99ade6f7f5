"""`terminal`."""

import re
from dataclasses import replace

from huerto.errors import InputError
from huerto.sandbox import Limits
from huerto.sandbox.sandbox import checked_words
from huerto.tools.desk import Desk, Reply, Room, ToolError, shorten

LIMITS = Limits(timeout_s=30)
# Nothing may follow that could write a report of its own.
_TEST_RUN = re.compile(
    r"(cd [^\s;|&]+ && )?(\w+=\S* )*((uv|poetry|pipenv) run |npx |\S*python[\d.]* (-m )?)*(\S*/)?"
    r"(pytest|unittest|tox|nox|jest|vitest|mocha|node --test"
    r"|(npm|pnpm|yarn|go|cargo|mvn|gradlew?|make|manage\.py)( run)? test)"
    r"( [^;|&\n]*)?( 2>&1)?(?P<piped> \| tail( -n)?( -?\d+)?)?"
)
_PASSING = re.compile(r"\b(pass(ed|ing)?|ok|success(ful)?)\b", re.IGNORECASE)
_FAILING = re.compile(r"\b[1-9]\d* (failed|failing|errors?)\b|\bFAIL|\bfail [1-9]")


def terminal(room: Room, desk: Desk, command: str) -> Reply:
    try:
        checked_words([command])
    except InputError as error:
        raise ToolError(str(error)) from None
    done, workspace = room.project.site.run(desk.workspace, command, LIMITS)
    status = f"[timed out after {LIMITS.timeout_s:.0f} s]" if done.timed_out else f"[exit {done.exit_code}]"
    text = f"{shorten(done.output.rstrip(), room.max_output_chars)}\n{status}".lstrip("\n")
    ran = _TEST_RUN.fullmatch(command.strip())
    # A pipe hides the status, so there the report must tell.
    has_failed = done.exit_code or done.timed_out or (ran and ran["piped"] and _FAILING.search(done.output))
    passed = bool(ran and _PASSING.search(done.output) and not has_failed)
    if not (changed := set(workspace.differing(desk.workspace))):
        return Reply(text, passed=passed)
    # The agent has not seen what the command wrote, and `undo` takes back edits only.
    views = tuple(view for view in desk.views if view.path not in changed)
    return Reply(text, desk=replace(desk, workspace=workspace, views=views, before_edit=None), passed=passed)
