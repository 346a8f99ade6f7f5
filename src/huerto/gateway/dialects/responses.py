"""OpenAI's Responses."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from itertools import count
from typing import Annotated, Any, Literal

from pydantic import Field

from huerto.gateway.dialects.fields import (
    TEXT_ONLY,
    Count,
    Fields,
    Format,
    Parts,
    invalid,
    only,
    parsed,
    short_for,
    unserved,
)
from huerto.gateway.dialects.openai import Settings
from huerto.gateway.dialects.openai import error as error
from huerto.gateway.dialects.reading import call_of, conversation, result_of, text_of
from huerto.gateway.dialects.writing import arguments_of, event
from huerto.gateway.exchange import Ask, Pieces, Refusal, Reply
from huerto.types import Message

ID_PREFIX = "resp_"

_Event = tuple[str, dict[str, Any]]
_KINDS = ("message", "function_call", "function_call_output", "reasoning")


class _Item(Fields):
    type: Annotated[str, only(*_KINDS, rule=TEXT_ONLY)] = "message"
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: Parts = Field(default_factory=list)
    call_id: str = ""
    name: str = ""
    arguments: str = ""
    output: Parts = Field(default_factory=list)

    def message(self, param: str) -> Message:
        if self.type == "message" and self.role:
            return Message("system" if self.role == "developer" else self.role, text_of(self.content))
        if self.type == "function_call" and self.call_id and self.name:
            return Message("assistant", "", (call_of(self.call_id, self.name, self.arguments),))
        if self.type == "function_call_output" and self.call_id:
            return result_of(self.call_id, text_of(self.output))
        rule = "a message needs a role, a call its name and call_id, and an output its call_id. Add them."
        raise invalid(param, self.model_dump(exclude_unset=True), rule)


class _Text(Fields):
    format: Format = Format()


class _Request(Settings):
    input: Annotated[list[_Item], short_for(lambda text: [{"role": "user", "content": text}])]
    instructions: str = ""
    previous_response_id: str = ""
    max_output_tokens: Count | None = None
    text: _Text = _Text()
    include: list[str] = Field(default_factory=list)
    background: Annotated[bool, unserved("background mode", False)] = False
    conversation: Annotated[Any, unserved("stored conversations", fix="Use previous_response_id")] = None
    prompt: Annotated[Any, unserved("stored prompts", fix="Send its text as instructions")] = None


def read(body: bytes) -> Ask:
    request = parsed(_Request, body)
    if "message.output_text.logprobs" in request.include:
        raise invalid("include", request.include, "this server has no log-probabilities to give. Drop them.")
    given = (
        item.message(f"input[{at}]") for at, item in enumerate(request.input) if item.type != "reasoning"
    )
    messages = conversation("input", given, has_past=bool(request.previous_response_id))
    instructions = (Message("system", request.instructions),) if request.instructions else ()
    return replace(
        request.ask(instructions + messages),
        schema=request.text.format.as_json("text.format.schema"),
        max_tokens=request.max_output_tokens,
        previous=request.previous_response_id,
    )


def whole(ask: Ask, reply: Reply) -> dict[str, Any]:
    is_cut = reply.finish == "length"
    status = "incomplete" if is_cut else "completed"
    output = [_message(reply, status, [_part(reply.text)])] if reply.text or not reply.calls else []
    for at, call in enumerate(reply.calls):
        item = {"type": "function_call", "id": f"fc_{_stem(reply)}_{at}", "status": "completed"}
        output.append(item | {"call_id": call.id, "name": call.name, "arguments": arguments_of(call)})
    usage = {
        "input_tokens": reply.prompt_tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": reply.tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": reply.prompt_tokens + reply.tokens,
    }
    details = {"reason": "max_output_tokens"} if is_cut else None
    return _begun(ask, reply) | {
        "status": status,
        "incomplete_details": details,
        "output": output,
        "usage": usage,
    }


async def events(ask: Ask, pieces: Pieces) -> AsyncIterator[str]:
    numbers = count()
    try:
        async for kind, data in _events(ask, pieces):
            yield event({"type": f"response.{kind}", "sequence_number": next(numbers)} | data)
    except Refusal as refusal:
        # The event's type has the fields at the top, but OpenAI's SDK raises only if they are under "error".
        body = error(refusal)
        yield event(body["error"] | body | {"type": "error", "sequence_number": next(numbers)})


async def _events(ask: Ask, pieces: Pieces) -> AsyncIterator[_Event]:
    first = await anext(pieces)
    assert isinstance(first, Reply)
    for kind in ("created", "in_progress"):
        yield kind, {"response": _begun(ask, first)}
    place = {"item_id": f"msg_{_stem(first)}", "output_index": 0, "content_index": 0}
    opening: list[_Event] = [
        ("output_item.added", {"output_index": 0, "item": _message(first, "in_progress", [])}),
        ("content_part.added", place | {"part": _part("")}),
    ]
    async for piece in pieces:
        # Calls without text have no message, so it is opened only once it is certain.
        if piece if isinstance(piece, str) else not piece.calls:
            while opening:
                yield opening.pop(0)
        if isinstance(piece, Reply):
            for closing in _closing(whole(ask, piece)):
                yield closing
        elif piece:
            yield "output_text.delta", place | {"delta": piece, "logprobs": []}


def _closing(response: dict[str, Any]) -> Iterator[_Event]:
    for at, item in enumerate(response["output"]):
        place = {"item_id": item["id"], "output_index": at}
        if item["type"] == "message":
            part = item["content"][0]
            yield "output_text.done", place | {"content_index": 0, "text": part["text"], "logprobs": []}
            yield "content_part.done", place | {"content_index": 0, "part": part}
        else:
            begun = item | {"status": "in_progress", "arguments": ""}
            yield "output_item.added", {"output_index": at, "item": begun}
            yield "function_call_arguments.delta", place | {"delta": item["arguments"]}
            yield "function_call_arguments.done", place | {"arguments": item["arguments"]}
        yield "output_item.done", {"output_index": at, "item": item}
    yield response["status"], {"response": response}


def _begun(ask: Ask, reply: Reply) -> dict[str, Any]:
    named = [{"type": "function", "name": name} for name in ask.chosen]
    allowed = {"type": "allowed_tools", "mode": "required", "tools": named}
    return {
        "id": reply.id,
        "object": "response",
        "created_at": reply.created,
        "model": reply.model,
        "status": "in_progress",
        "error": None,
        "incomplete_details": None,
        "output": [],
        "usage": None,
        "tools": [{"type": "function", "strict": False} | tool.schema()["function"] for tool in ask.tools],
        "tool_choice": allowed if len(named) > 1 else named[0] if named else ask.choice,
        "parallel_tool_calls": not ask.is_one_call,
        "temperature": ask.temperature,
        "top_p": ask.top_p,
        "max_output_tokens": ask.max_tokens,
        "previous_response_id": ask.previous or None,
    }


def _stem(reply: Reply) -> str:
    return reply.id.removeprefix(ID_PREFIX)


def _message(reply: Reply, status: str, parts: list[dict[str, Any]]) -> dict[str, Any]:
    id = f"msg_{_stem(reply)}"
    return {"type": "message", "id": id, "status": status, "role": "assistant", "content": parts}


def _part(text: str) -> dict[str, Any]:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
