"""The tools by name, and how the calls of one turn are run."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from huerto.tools.desk import Desk, Reply, Room, ToolError
from huerto.tools.editing import edit, undo
from huerto.tools.reading import grep, read
from huerto.tools.terminal import terminal
from huerto.tools.testing import test
from huerto.types import Call, Parameter, ToolSpec


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    run: Callable[..., Reply]
    writes: bool


def finish(room: Room, desk: Desk, summary: str = "") -> Reply:
    return Reply("ok")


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
        _tool(
            edit, 'Replace old text with new. To create a file, old is "".', "path", "old", "new", writes=True
        ),
        _tool(undo, "Take back the last edit.", writes=True),
        _tool(terminal, "Run a shell command in the repository, with no network.", "command", writes=True),
        _tool(test, "Run the tests. Shows a failure, and the code that it points to."),
        _tool(finish, "End the work.", "summary?", writes=True),
    )
}


async def run_calls(room: Room, desk: Desk, calls: Sequence[Call]) -> tuple[list[Reply], Desk]:
    """Neighbouring calls that only look run at once. One that writes runs alone, in its place."""
    replies: list[Reply] = []
    for writes, run in groupby(calls, key=lambda call: not call.error and TOOLS[call.name].writes):
        for batch in [[call] for call in run] if writes else [list(run)]:
            for reply in await asyncio.gather(*(asyncio.to_thread(_run, room, desk, call) for call in batch)):
                replies.append(reply)
                if reply.desk:
                    desk = reply.desk if writes else reply.desk.seeing(desk.views)
                desk = desk.seeing(reply.views)
    return replies, desk


def _run(room: Room, desk: Desk, call: Call) -> Reply:
    if call.error:
        return Reply(f"error: {call.error}", refused=True)
    try:
        return TOOLS[call.name].run(room, desk, **call.arguments)
    except ToolError as error:
        return Reply(f"error: {error}", refused=True)
