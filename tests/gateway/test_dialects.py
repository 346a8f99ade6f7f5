"""Each dialect against its vendor's own client and types, with no socket between them."""

import asyncio
import json
from dataclasses import replace
from functools import cache

import anthropic
import httpx2
import openai
import pytest
from pydantic import TypeAdapter

from huerto.gateway.dialects import chat, messages, responses
from huerto.gateway.exchange import Refusal, Reply
from huerto.types import Call, Message, Parameter, ToolSpec

DIALECTS = (chat, responses, messages)
READ = ToolSpec(
    "read-file",
    "Reads a file.",
    (Parameter("path"), Parameter("lines", False, '{"$ref": "#/$defs/Span"}')),
    '{"Span": {"type": "array"}}',
)
TEST = ToolSpec("test", "Runs the tests.")
CALLS = (Call("read-file", {"path": "ñ.py", "lines": [1, None]}, id="call_1"), Call("test", id="call_2"))
REPLY = Reply("id", "small", 1_700_000_000, 7, 3)
REPLIES = {
    "text": replace(REPLY, text="Sí,\n\ndata: \u2028 yes"),
    "empty": REPLY,
    "calls": replace(REPLY, calls=CALLS, finish="calls"),
    "both": replace(REPLY, text="Looking.", calls=CALLS, finish="calls"),
    "length": replace(REPLY, text="Once upon", finish="length"),
    "stop": replace(REPLY, text="One", finish="stop", stop="Two"),
}
FINISHES = {
    chat: {"end": "stop", "calls": "tool_calls", "length": "length", "stop": "stop"},
    responses: {"end": "completed", "calls": "completed", "length": "incomplete", "stop": "completed"},
    messages: {"end": "end_turn", "calls": "tool_use", "length": "max_tokens", "stop": "stop_sequence"},
}
WHOLES = {
    chat: openai.types.chat.ChatCompletion,
    responses: openai.types.responses.Response,
    messages: anthropic.types.Message,
}
HI = {"role": "user", "content": "hi"}

each_dialect = pytest.mark.parametrize("dialect", DIALECTS, ids=lambda d: d.__name__.rpartition(".")[2])


def tool(dialect, spec=TEST, **changes):
    function = spec.schema()["function"] | changes
    if dialect is messages:
        return {"input_schema": function.pop("parameters"), **function}
    return {"type": "function"} | ({"function": function} if dialect is chat else function)


def request(dialect, said=(HI,), **fields):
    return {"model": "small", "input" if dialect is responses else "messages": list(said), **fields}


def read(dialect, said=(HI,), **fields):
    return dialect.read(json.dumps(request(dialect, said, **fields)).encode())


def refusal_of(dialect, said=(HI,), **fields):
    with pytest.raises(Refusal) as caught:
        read(dialect, said, **fields)
    assert caught.value.status == 400
    return str(caught.value)


def stream_of(dialect, ask, reply, refusal=None):
    async def pieces():
        yield replace(reply, tokens=0, text="", calls=(), finish="end", stop=None)
        for piece in ("", reply.text[:2], reply.text[2:]):
            yield piece
        if refusal:
            raise refusal
        yield reply

    async def collect():
        return [text async for text in dialect.events(ask, pieces())]

    return asyncio.run(collect())


def answer(dialect, reply, is_streamed, refusal=None):
    """What the vendor's client makes of the reply."""

    def serve(sent):
        ask = dialect.read(sent.content)
        if not ask.stream:
            return httpx2.Response(200, json=dialect.whole(ask, reply))
        text = "".join(stream_of(dialect, ask, reply, refusal))
        return httpx2.Response(200, text=text, headers={"content-type": "text/event-stream"})

    http = httpx2.Client(transport=httpx2.MockTransport(serve), trust_env=False)
    vendor = anthropic.Anthropic if dialect is messages else openai.OpenAI
    client = vendor(api_key="key", base_url="http://huerto.test", http_client=http, max_retries=0)
    if dialect is chat:
        api, final = client.chat.completions, "get_final_completion"
        fields = {"stream_options": {"include_usage": True}}
    elif dialect is responses:
        api, final = client.responses, "get_final_response"
        fields = {"return_incomplete": True} if is_streamed else {}
    else:
        api, final, fields = client.messages, "get_final_message", {"max_tokens": 9}
    if not is_streamed:
        return api.create(**request(dialect, **fields))
    with api.stream(**request(dialect, **fields)) as stream:
        try:
            return getattr(stream, final)()
        except openai.LengthFinishReasonError as cut:  # the client does so for any reply that is cut off
            return cut.completion


def sent_back(dialect, got):
    """The reply as a client adds it to its conversation."""
    if dialect is chat:
        return [got.choices[0].message.model_dump()]
    if dialect is responses:
        return [item.model_dump() for item in got.output]
    return [{"role": "assistant", "content": [block.model_dump() for block in got.content]}]


def result(dialect, id, text="ok", **more):
    if dialect is chat:
        return {"role": "tool", "tool_call_id": id, "content": text}
    if dialect is responses:
        return {"type": "function_call_output", "call_id": id, "output": text}
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": text, **more}]}


@cache
def event_type(dialect):
    if dialect is chat:
        return TypeAdapter(openai.types.chat.ChatCompletionChunk)
    if dialect is responses:
        return TypeAdapter(openai.types.responses.ResponseStreamEvent)
    return TypeAdapter(anthropic.types.RawMessageStreamEvent)


@each_dialect
@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("name", REPLIES)
def test_a_reply_that_the_client_sends_back_is_the_same_message(dialect, name, is_streamed):
    reply = REPLIES[name]
    got = answer(dialect, reply, is_streamed)
    results = [result(dialect, call.id) for call in reply.calls]
    ask = read(dialect, [HI, *sent_back(dialect, got), *results, HI])
    assert ask.messages[1:-1] == (
        Message("assistant", reply.text, reply.calls),
        *(Message("tool", "ok", (call,)) for call in reply.calls),
    )
    if dialect is chat:
        finish, usage = got.choices[0].finish_reason, (got.usage.prompt_tokens, got.usage.completion_tokens)
    else:
        finish = got.status if dialect is responses else got.stop_reason
        usage = got.usage.input_tokens, got.usage.output_tokens
    assert (got.id, got.model, finish, usage) == ("id", "small", FINISHES[dialect][reply.finish], (7, 3))
    assert dialect is not messages or got.stop_sequence == reply.stop


@each_dialect
@pytest.mark.parametrize("name", REPLIES)
def test_replies_and_events_fit_the_vendors_types_strictly(dialect, name):
    ask = replace(read(dialect), tools=(READ, TEST), stream_usage=True)
    for chosen in ((), ("test",), ("test", "read-file")):
        text = json.dumps(dialect.whole(replace(ask, chosen=chosen), REPLIES[name]))
        assert WHOLES[dialect].model_validate_json(text, strict=True, extra="forbid").id == "id"
    texts = stream_of(dialect, ask, REPLIES[name])
    if dialect is chat:
        assert texts.pop() == "data: [DONE]\n\n"
    for number, text in enumerate(texts):
        head, _, data = text.partition("data: ")
        event = event_type(dialect).validate_json(data, strict=True, extra="forbid")
        assert head == ("" if dialect is chat else f"event: {event.type}\n")
        assert dialect is not responses or event.sequence_number == number


def test_chat_streams_usage_only_when_it_is_asked_for():
    assert "usage" not in "".join(stream_of(chat, read(chat), REPLY))


@each_dialect
def test_a_refusal_in_a_stream_is_raised_by_the_client(dialect):
    with pytest.raises((openai.APIError, anthropic.APIError), match="The engine stopped"):
        answer(dialect, REPLIES["text"], True, Refusal(503, "The engine stopped."))


@pytest.mark.parametrize(
    ("status", "of_openai", "of_anthropic"),
    [
        (400, "invalid_request_error", "invalid_request_error"),
        (401, "authentication_error", "authentication_error"),
        (403, "permission_error", "permission_error"),
        (404, "invalid_request_error", "not_found_error"),
        (405, "invalid_request_error", "invalid_request_error"),
        (413, "invalid_request_error", "request_too_large"),
        (415, "invalid_request_error", "invalid_request_error"),
        (429, "rate_limit_error", "rate_limit_error"),
        (500, "server_error", "api_error"),
        (503, "server_error", "overloaded_error"),
    ],
)
def test_an_error_has_the_vendors_type(status, of_openai, of_anthropic):
    refusal = Refusal(status, "No.", "code", "model")
    expected = {"error": {"message": "No.", "type": of_openai, "param": "model", "code": "code"}}
    assert chat.error(refusal) == responses.error(refusal) == expected
    assert messages.error(refusal) == {"type": "error", "error": {"type": of_anthropic, "message": "No."}}


def test_the_same_request_reads_alike_in_every_dialect():
    schema, system = {"type": "array"}, {"role": "developer", "content": "Be brief."}
    shared = {"temperature": 0, "top_p": 0.5, "stream": True, "service_tier": "auto", "novel": 1}
    of_openai = shared | {"parallel_tool_calls": False, "presence_penalty": 0.0, "store": True}
    shape = {"type": "json_schema", "schema": schema}
    first = read(
        chat,
        [system, HI],
        tools=[tool(chat, READ), tool(chat)],
        tool_choice={"type": "function", "function": {"name": "test"}},
        response_format={"type": "json_schema", "json_schema": {"name": "list", "schema": schema}},
        max_completion_tokens=9,
        user="ana",
        stop=None,
        **of_openai,
    )
    second = read(
        responses,
        [{"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm."}]}, HI],
        instructions="Be brief.",
        tools=[tool(responses, READ), tool(responses)],
        tool_choice={"type": "function", "name": "test"},
        text={"format": shape},
        max_output_tokens=9,
        safety_identifier="ana",
        **of_openai,
    )
    third = read(
        messages,
        system=[{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        tools=[tool(messages, READ), tool(messages)],
        tool_choice={"type": "tool", "name": "test", "disable_parallel_tool_use": True},
        output_config={"format": shape},
        max_tokens=9,
        metadata={"user_id": "ana"},
        **shared,
    )
    assert first == second == third
    assert first.messages == (Message("system", "Be brief."), Message("user", "hi"))
    assert (first.tools, first.choice, first.chosen) == ((READ, TEST), "required", ("test",))
    assert (first.schema, first.max_tokens, first.user) == (json.dumps(schema), 9, "ana")
    assert (first.temperature, first.top_p, first.is_one_call, first.stream) == (0, 0.5, True, True)


def test_settings_that_only_some_dialects_have():
    ask = read(chat, stop="END", seed=-1, max_tokens=4, response_format={"type": "json_object"})
    assert (ask.stop, ask.seed, ask.max_tokens, ask.schema) == (("END",), -1, 4, '{"type":"object"}')
    assert read(messages, stop_sequences=["a", "b"]).stop == ("a", "b")
    assert responses.read(b'{"model": "small", "input": "hi"}') == read(responses)


@pytest.mark.parametrize(
    ("dialect", "choice", "expected"),
    [
        (chat, "none", (2, "none", ())),
        (responses, "required", (2, "required", ())),
        (messages, {"type": "any"}, (2, "required", ())),
        (messages, {"type": "none"}, (2, "none", ())),
        (
            chat,
            {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [tool(chat)]}},
            (2, "required", ("test",)),
        ),
        (responses, {"type": "allowed_tools", "mode": "auto", "tools": [tool(responses)]}, (1, "auto", ())),
    ],
)
def test_tool_choice(dialect, choice, expected):
    ask = read(dialect, tools=[tool(dialect, READ), tool(dialect)], tool_choice=choice)
    assert (len(ask.tools), ask.choice, ask.chosen) == expected


def test_older_definitions_are_kept():
    older = json.loads(json.dumps(tool(chat, READ)).replace("$defs", "definitions"))
    assert read(chat, tools=[older]).tools == (READ,)


@pytest.mark.parametrize("arguments", ["{", "[1]", '{"a": NaN}', '{"a": "\\ud800"}', "[" * 5000])
def test_a_call_with_bad_arguments_is_kept_as_malformed(arguments):
    item = {"type": "function_call", "call_id": "c", "name": "test", "arguments": arguments}
    (call,) = read(responses, [HI, item, result(responses, "c")]).messages[-1].calls
    assert (call.name, call.id, call.arguments, bool(call.error)) == ("test", "c", {}, True)


def test_a_result_may_answer_a_call_of_the_previous_response():
    ask = read(responses, [result(responses, "c")], previous_response_id="resp_1")
    assert (ask.previous, ask.messages) == ("resp_1", (Message("tool", "ok", (Call("", id="c"),)),))


def test_thinking_is_dropped_and_a_failed_result_is_refused():
    blocks = [{"type": "thinking", "thinking": "Hm."}, {"type": "tool_use", "id": "c", "name": "test"}]
    said = [HI, {"role": "assistant", "content": blocks}, result(messages, "c", "no", is_error=True)]
    calls = (Call("test", id="c"),)
    expected = (Message("assistant", "", calls), Message("tool", "no", calls, refused=True))
    assert read(messages, said).messages[1:] == expected


@each_dialect
def test_what_no_dialect_serves_is_refused_with_its_value(dialect):
    def of_schema(**schema):
        return refusal_of(dialect, tools=[tool(dialect, parameters=schema)])

    named = {"type": "tool" if dialect is messages else "function", "name": "absent"}
    assert '"image"' in refusal_of(dialect, [{"role": "user", "content": [{"type": "image"}]}])
    assert '"Once"' in refusal_of(dialect, [HI, {"role": "assistant", "content": "Once"}])
    assert '"lost"' in refusal_of(dialect, [HI, result(dialect, "lost")])
    assert "is []" in refusal_of(dialect, [])
    assert "empty" in refusal_of(dialect, [HI | {"content": ""}])
    assert "surrogate" in refusal_of(dialect, [HI | {"content": "\ud800"}])
    assert "temperature is NaN" in refusal_of(dialect, temperature=float("nan"))
    assert "top_p is 1.5" in refusal_of(dialect, top_p=1.5)
    assert "model is required" in refusal_of(dialect, model=None)
    assert '"web_search"' in refusal_of(dialect, tools=[{"type": "web_search"}])
    assert "two tools" in refusal_of(dialect, tools=[tool(dialect)] * 2)
    assert "512" in refusal_of(dialect, tools=[tool(dialect, name=f"t{n}") for n in range(513)])
    assert '"absent"' in refusal_of(dialect, tools=[tool(dialect)], tool_choice=named)
    assert "plain object" in of_schema(type="array")
    assert "each argument" in of_schema(properties={"a": {"anyOf": 1}})
    assert "list of names" in of_schema(required=[["a"]])
    assert "finite" in of_schema(properties={"a": {"maximum": float("inf")}})


@pytest.mark.parametrize(
    ("dialect", "field", "value"),
    [
        (chat, "n", 2),
        (chat, "logprobs", True),
        (chat, "frequency_penalty", 0.5),
        (chat, "logit_bias", {"1": 5}),
        (chat, "modalities", ["audio"]),
        (chat, "functions", [{"name": "test"}]),
        (chat, "stop", ""),
        (chat, "stop", list("abcdefghijklmnopq")),
        (chat, "max_tokens", 0),
        (chat, "seed", 2**64),
        (chat, "tool_choice", "required"),
        (chat, "response_format", {"type": "json_schema"}),
        (responses, "background", True),
        (responses, "conversation", "conv_1"),
        (responses, "include", ["message.output_text.logprobs"]),
        (responses, "input", [{"id": "msg_1"}]),
        (messages, "top_k", 5),
        (messages, "stop_sequences", [""]),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_by_name(dialect, field, value):
    assert field in refusal_of(dialect, **{field: value})


@each_dialect
@pytest.mark.parametrize("body", [b"", b"[]", b"null", b"\xff", b'{"a":' * 5000], ids=range(5))
def test_a_body_that_is_no_json_object_is_a_400(dialect, body):
    with pytest.raises(Refusal, match="The body") as caught:
        dialect.read(body)
    assert caught.value.status == 400


def variants(value):
    """The value with each of its parts in turn replaced by one of another shape."""
    yield from (None, True, -1, "", "x", [], [[]], {}, {"type": {}})
    if isinstance(value, dict):
        yield from (value | {key: other} for key in value for other in variants(value[key]))
    elif isinstance(value, list):
        yield from (
            [*value[:at], v, *value[at + 1 :]] for at in range(len(value)) for v in variants(value[at])
        )


@each_dialect
def test_a_request_of_any_shape_is_read_or_refused(dialect):
    said = [HI, *sent_back(dialect, answer(dialect, REPLIES["both"], False)), result(dialect, "call_1")]
    outcomes = set()
    for body in variants(request(dialect, said, tools=[tool(dialect, READ)], tool_choice={"type": "auto"})):
        try:
            outcomes.add(bool(dialect.read(json.dumps(body).encode()).messages))
        except Refusal as refusal:
            outcomes.add(refusal.status)
    assert outcomes == {True, 400}
