"""The tools by name, and how the calls of one turn are run."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

from huerto.tools.desk import Desk, Reply, Room, Tool, ToolError
from huerto.tools.editing import edit, undo
from huerto.tools.guides import new_guides
from huerto.tools.linting import lint
from huerto.tools.paths import latest, paths_in
from huerto.tools.reading import grep, ls, read
from huerto.tools.search import search
from huerto.tools.terminal import terminal
from huerto.tools.testing import test
from huerto.types import Call, Parameter, ToolSpec

_SHOW_CODE = {"read", "grep", "search"}  # their views name their files


def ask(room: Room, desk: Desk, question: str) -> Reply:
    return Reply(room.user(question))


def finish(room: Room, desk: Desk, summary: str = "") -> Reply:
    return Reply("ok", desk=replace(desk, answer=summary))


def _tool(run: Callable[..., Reply], description: str, *parameters: str, writes: bool = False) -> Tool:
    found = tuple(Parameter(name.removesuffix("?"), not name.endswith("?")) for name in parameters)
    return Tool(ToolSpec(run.__name__, description, found), run, writes)


TOOLS = {
    tool.spec.name: tool
    for tool in (
        _tool(
            read, 'Show a file, or a part: a function, a class, or lines such as "10-40".', "path", "part?"
        ),
        _tool(grep, "Find lines that match a regular expression, under a path.", "pattern", "path?"),
        _tool(search, "Find code by saying in words what it does, under a path.", "query", "path?"),
        _tool(ls, 'List the files in a folder, or those that match a pattern such as "*.toml".', "path?"),
        _tool(
            edit, 'Replace old text with new. To create a file, old is "".', "path", "old", "new", writes=True
        ),
        _tool(undo, "Take back the last edit.", writes=True),
        _tool(terminal, "Run a shell command in the repository, with no network.", "command", writes=True),
        _tool(test, "Run the tests. Shows a failure, and the code that it points to."),
        _tool(lint, "Run the linter on a path, or else on the files that you changed.", "path?"),
        _tool(ask, "Ask the user for what you need and cannot find out.", "question", writes=True),
        _tool(finish, "End the work.", "summary?", writes=True),
    )
}


async def run_calls(room: Room, desk: Desk, calls: Sequence[Call]) -> tuple[list[Reply], Desk]:
    """Neighbouring calls that only look run at once. One that writes runs alone, in its place."""
    replies: list[Reply] = []
    for writes, run in groupby(calls, key=lambda call: not call.error and room.tools[call.name].writes):
        for batch in [[call] for call in run] if writes else [list(run)]:
            if batch[0].name == "ask":  # a thread that waits at a prompt could not be interrupted
                answers = [_run(room, desk, call) for call in batch]
            else:
                answers = await asyncio.gather(*(asyncio.to_thread(_run, room, desk, call) for call in batch))
            for call, reply in zip(batch, answers, strict=True):
                before = desk
                if reply.desk:
                    desk = (
                        reply.desk if writes else replace(reply.desk.seeing(desk.views), guided=desk.guided)
                    )
                touched = [*(view.path for view in reply.views), *desk.workspace.differing(before.workspace)]
                guides, desk = new_guides(room, desk.seeing(reply.views), touched)
                # Code is full of dotted words, and an error quotes the path that was wrong.
                named = paths_in(guides + ("" if call.name in _SHOW_CODE or reply.refused else reply.text))
                seen = (*before.paths, *named, *reply.paths, *(view.path for view in desk.views))
                desk = replace(desk, paths=latest(seen))
                state = "" if desk.workspace == room.start else desk.workspace.digest[:12]
                replies.append(replace(reply, text=reply.text + guides, state=state))
    return replies, desk


def _run(room: Room, desk: Desk, call: Call) -> Reply:
    if call.error:
        return Reply(f"error: {call.error}", refused=True)
    try:
        return room.tools[call.name].run(room, desk, **call.arguments)
    except ToolError as error:
        return Reply(f"error: {error}", error.views, refused=True)
