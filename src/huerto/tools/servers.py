"""The tools of an MCP server, which runs outside the sandbox."""

import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters, types

from huerto.errors import HuertoError, InputError
from huerto.tools.desk import Desk, Reply, Room, Tool, ToolError, shorten
from huerto.tools.functions import spec_of

_TIMEOUT_S = 120
_MAX_PAGES = 100


@contextmanager
def served_tools(server: str) -> Iterator[list[Tool]]:
    """`server` is a URL, or a command that speaks over its standard streams."""
    with start_blocking_portal() as portal:
        stack, listed, cursor = ExitStack(), list[types.Tool](), None
        try:
            try:
                client = Client(_target(server), read_timeout_seconds=_TIMEOUT_S)
                stack.enter_context(portal.wrap_async_context_manager(client))
                for _ in range(_MAX_PAGES):
                    page = portal.call(partial(client.list_tools, cursor=cursor))
                    listed += page.tools
                    if not (cursor := page.next_cursor):
                        break
            except Exception as error:
                raise InputError(
                    f"--mcp {server!r} does not answer as an MCP server: {_innermost(error)}. "
                    "Give its command line, or its URL."
                ) from None
            yield [_tool(portal, client, server, tool) for tool in listed]
        finally:
            stack.close()  # told of no exception, which the client would wrap in a group


def _target(server: str) -> str | StdioServerParameters:
    if server.startswith(("http://", "https://")):
        return server
    command, *arguments = shlex.split(server)
    return StdioServerParameters(command=command, args=arguments, env=dict(os.environ))


def _tool(portal: BlockingPortal, client: Client, server: str, tool: types.Tool) -> Tool:
    def run(room: Room, desk: Desk, /, **arguments: Any) -> Reply:
        try:
            result = portal.call(client.call_tool, tool.name, arguments)
        except Exception as error:
            if isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:
                raise ToolError(error.message) from None
            raise HuertoError(f"The MCP server {server!r} failed: {_innermost(error)}") from None
        parts = (
            part.text if isinstance(part, types.TextContent) else f"[{part.type}]" for part in result.content
        )
        text = shorten("\n".join(parts), room.max_output_chars)
        if result.is_error:
            raise ToolError(text)
        return Reply(text or "ok")

    only_looks = bool(tool.annotations and tool.annotations.read_only_hint)
    return Tool(spec_of(tool.name, tool.description or "", tool.input_schema), run, writes=not only_looks)


def _innermost(error: BaseException) -> str:
    return (
        _innermost(error.exceptions[0])
        if isinstance(error, BaseExceptionGroup)
        else str(error) or repr(error)
    )
