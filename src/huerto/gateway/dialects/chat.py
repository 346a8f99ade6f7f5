"""OpenAI's chat completions."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from huerto.gateway.dialects.fields import Count, Fields, Format, Name, Parts, Stops, parsed, unserved
from huerto.gateway.dialects.openai import FLAT, FunctionType, Settings
from huerto.gateway.dialects.openai import error as error
from huerto.gateway.dialects.reading import call_of, conversation, result_of, text_of
from huerto.gateway.dialects.writing import arguments_of, event
from huerto.gateway.exchange import Ask, Pieces, Refusal, Reply
from huerto.types import Call, Message

ID_PREFIX = "chatcmpl-"

_FINISHES = {"end": "stop", "stop": "stop", "calls": "tool_calls", "length": "length"}

_Audio = Annotated[Any, unserved("audio")]
_Legacy = Annotated[Any, unserved("legacy function calling", [], "none", fix="Use tools and tool_choice")]


class _Function(Fields):
    name: Name
    arguments: str = ""


class _Call(Fields):
    type: FunctionType = "function"
    id: Name
    function: _Function


class _Message(Fields):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Parts = Field(default_factory=list)
    refusal: str = ""
    tool_calls: list[_Call] = Field(default_factory=list)
    tool_call_id: str = ""
    audio: _Audio = None
    function_call: _Legacy = None

    def message(self) -> Message:
        text = text_of(self.content)
        match self.role:
            case "tool":
                return result_of(self.tool_call_id, text)
            case "assistant":
                calls = (call_of(c.id, c.function.name, c.function.arguments) for c in self.tool_calls)
                return Message("assistant", text or self.refusal, tuple(calls))
        return Message("user" if self.role == "user" else "system", text)


class _StreamOptions(Fields):
    include_usage: bool = False


class _Request(Settings):
    messages: list[_Message]
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    stop: Stops = Field(default_factory=list)
    response_format: Annotated[Format, FLAT] = Format()
    stream_options: _StreamOptions = _StreamOptions()
    n: Annotated[int, unserved("choices but one", 1, fix="Send a request for each")] = 1
    logprobs: Annotated[bool, unserved("log-probabilities to give", False)] = False
    logit_bias: Annotated[dict[str, Annotated[float, unserved("logit bias", 0)]], Field(default_factory=dict)]
    modalities: Annotated[Any, unserved("output but text", [], ["text"])] = None
    web_search_options: Annotated[Any, unserved("web search")] = None
    audio: _Audio = None
    functions: _Legacy = None
    function_call: _Legacy = None


def read(body: bytes) -> Ask:
    request = parsed(_Request, body)
    return replace(
        request.ask(conversation("messages", (message.message() for message in request.messages))),
        schema=request.response_format.as_json("response_format.json_schema.schema"),
        max_tokens=request.max_completion_tokens or request.max_tokens,
        seed=request.seed,
        stop=tuple(request.stop),
        stream_usage=request.stream_options.include_usage,
    )


def whole(ask: Ask, reply: Reply) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": reply.text, "refusal": None}
    if reply.calls:
        message |= {"content": reply.text or None, "tool_calls": [_call(call) for call in reply.calls]}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _FINISHES[reply.finish]}
    return _head(reply, "chat.completion") | {"choices": [choice], "usage": _usage(reply)}


async def events(ask: Ask, pieces: Pieces) -> AsyncIterator[str]:
    head: dict[str, Any] = {}

    def chunk(delta: dict[str, Any], finish: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
        return event(head | {"choices": [choice]})

    try:
        async for piece in pieces:
            if isinstance(piece, str):
                yield chunk({"content": piece})
            elif not head:
                head = _head(piece, "chat.completion.chunk") | ({"usage": None} if ask.stream_usage else {})
                yield chunk({"role": "assistant", "content": ""})
            else:
                for index, call in enumerate(piece.calls):
                    yield chunk({"tool_calls": [{"index": index} | _call(call)]})
                yield chunk({}, _FINISHES[piece.finish])
                if ask.stream_usage:
                    yield event(head | {"choices": [], "usage": _usage(piece)})
    except Refusal as refusal:
        yield event(error(refusal))
    yield "data: [DONE]\n\n"


def _head(reply: Reply, kind: str) -> dict[str, Any]:
    return {"id": reply.id, "object": kind, "created": reply.created, "model": reply.model}


def _call(call: Call) -> dict[str, Any]:
    function = {"name": call.name, "arguments": arguments_of(call)}
    return {"id": call.id, "type": "function", "function": function}


def _usage(reply: Reply) -> dict[str, int]:
    total = reply.prompt_tokens + reply.tokens
    return {"prompt_tokens": reply.prompt_tokens, "completion_tokens": reply.tokens, "total_tokens": total}
