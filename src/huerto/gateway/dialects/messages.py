"""Anthropic's Messages."""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from huerto.gateway.dialects.fields import (
    AS_PARTS,
    MAX_TOOLS,
    TEXT_ONLY,
    Count,
    Fields,
    Format,
    Name,
    Object,
    Parts,
    Share,
    Stops,
    ToolName,
    invalid,
    only,
    parsed,
    unserved,
)
from huerto.gateway.dialects.reading import (
    call_of,
    conversation,
    joined,
    result_of,
    spec_of,
    text_of,
    with_tools,
)
from huerto.gateway.dialects.writing import arguments_of, event
from huerto.gateway.exchange import Ask, Pieces, Refusal, Reply
from huerto.types import Call, Message

ID_PREFIX = "msg_"

_KINDS = ("text", "tool_use", "tool_result", "thinking", "redacted_thinking")
_FINISHES = {"end": "end_turn", "stop": "stop_sequence", "calls": "tool_use", "length": "max_tokens"}
_CHOICES: dict[str, Literal["auto", "none"]] = {"auto": "auto", "none": "none"}
_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
}


class _Block(Fields):
    type: Annotated[str, only(*_KINDS, rule=TEXT_ONLY)]
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = Field(default_factory=dict)
    tool_use_id: str = ""
    content: Parts = Field(default_factory=list)
    is_error: bool = False

    def call(self, param: str) -> Call:
        if not (self.id and self.name):
            raise invalid(
                param, self.model_dump(exclude_unset=True), "a call needs an id and a name. Add them."
            )
        return call_of(self.id, self.name, json.dumps(self.input))


class _Message(Fields):
    role: Literal["system", "user", "assistant"]
    content: Annotated[list[_Block], AS_PARTS]

    def messages(self, param: str) -> Iterator[Message]:
        calls, has_results = [], False
        for at, block in enumerate(self.content):
            where = f"{param}.content[{at}]"
            if (block.type, self.role) == ("tool_use", "assistant"):
                calls.append(block.call(where))
            elif (block.type, self.role) == ("tool_result", "user"):
                has_results = True
                yield result_of(block.tool_use_id, text_of(block.content), block.is_error)
            elif block.type in ("tool_use", "tool_result"):
                rule = "calls are the assistant's, and results are the user's. Move it to such a message."
                raise invalid(f"{where}.type", block.type, rule)
        text = joined(block.text for block in self.content if block.type == "text")
        if text or not has_results:
            yield Message(self.role, text, tuple(calls))


class _Tool(Fields):
    type: Annotated[str, unserved("built-in tools", "custom", fix="Give it an input_schema and no type")] = (
        "custom"
    )
    name: ToolName
    description: str = ""
    input_schema: Object


class _Choice(Fields):
    type: Literal["auto", "none", "any", "tool"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool = False


class _Metadata(Fields):
    user_id: str = ""


class _Output(Fields):
    format: Format | None = None


class _Request(Fields):
    model: Name
    messages: list[_Message]
    system: Parts = Field(default_factory=list)
    tools: list[_Tool] = Field(default_factory=list, max_length=MAX_TOOLS)
    tool_choice: _Choice = _Choice()
    max_tokens: Count | None = None  # a request to count tokens has none
    temperature: Share | None = None
    top_p: Share | None = None
    stop_sequences: Stops = Field(default_factory=list)
    stream: bool = False
    metadata: _Metadata = _Metadata()
    output_config: _Output = _Output()
    output_format: Format = Format()  # its older place
    top_k: Annotated[int, unserved("top-k sampling", 0, fix="Use top_p")] = 0
    container: Annotated[Any, unserved("containers")] = None
    mcp_servers: Annotated[Any, unserved("MCP connector", [], fix="Give their tools under tools")] = None


def read(body: bytes) -> Ask:
    request = parsed(_Request, body)
    given = (m for at, message in enumerate(request.messages) for m in message.messages(f"messages[{at}]"))
    system, choice = text_of(request.system), request.tool_choice
    ask = Ask(
        request.model,
        ((Message("system", system),) if system else ()) + conversation("messages", given),
        is_one_call=choice.disable_parallel_tool_use,
        schema=(request.output_config.format or request.output_format).as_json("output_config.format.schema"),
        temperature=request.temperature,
        top_p=request.top_p,
        max_tokens=request.max_tokens,
        stop=tuple(request.stop_sequences),
        stream=request.stream,
        user=request.metadata.user_id,
    )
    tools = [
        spec_of(f"tools[{at}].input_schema", tool.name, tool.description, tool.input_schema)
        for at, tool in enumerate(request.tools)
    ]
    names = [choice.name] if choice.type == "tool" else []
    return with_tools(ask, tools, _CHOICES.get(choice.type, "required"), names)


def whole(ask: Ask, reply: Reply) -> dict[str, Any]:
    text = [{"type": "text", "text": reply.text}] if reply.text else []
    return _begun(reply) | {"content": text + [_use(call) for call in reply.calls]} | _ending(reply)


async def events(ask: Ask, pieces: Pieces) -> AsyncIterator[str]:
    has_begun = has_text = False
    try:
        async for piece in pieces:
            if isinstance(piece, Reply):
                for text in _closing(piece, has_text) if has_begun else [_start(piece)]:
                    yield text
                has_begun = True
            elif piece:
                if not has_text:
                    yield _block("start", 0, content_block={"type": "text", "text": ""})
                has_text = True
                yield _block("delta", 0, delta={"type": "text_delta", "text": piece})
    except Refusal as refusal:
        yield event(error(refusal))


def error(refusal: Refusal) -> dict[str, Any]:
    kind = _ERRORS.get(refusal.status, "api_error" if refusal.status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": str(refusal)}}


def _start(reply: Reply) -> str:
    return event({"type": "message_start", "message": _begun(reply)})


def _closing(reply: Reply, has_text: bool) -> Iterator[str]:
    if has_text:
        yield _block("stop", 0)
    for at, call in enumerate(reply.calls, start=int(has_text)):
        yield _block("start", at, content_block=_use(call) | {"input": {}})
        yield _block("delta", at, delta={"type": "input_json_delta", "partial_json": arguments_of(call)})
        yield _block("stop", at)
    yield event({"type": "message_delta", "delta": _ending(reply), "usage": _usage(reply)})
    yield event({"type": "message_stop"})


def _block(stage: str, index: int, **data: object) -> str:
    return event({"type": f"content_block_{stage}", "index": index, **data})


def _begun(reply: Reply) -> dict[str, Any]:
    head = {"id": reply.id, "type": "message", "role": "assistant", "model": reply.model}
    return head | {"content": [], "stop_reason": None, "stop_sequence": None, "usage": _usage(reply)}


def _ending(reply: Reply) -> dict[str, Any]:
    return {"stop_reason": _FINISHES[reply.finish], "stop_sequence": reply.stop}


def _use(call: Call) -> dict[str, Any]:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": dict(call.arguments)}


def _usage(reply: Reply) -> dict[str, int]:
    return {"input_tokens": reply.prompt_tokens, "output_tokens": reply.tokens}
