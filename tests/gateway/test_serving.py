"""A real model behind a real socket, called by the vendors' own clients."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest
from parts import assert_stock
from serving import EDIT, FIX, GREETING, answered, gateway, say, stored, until
from transformers import AutoModelForCausalLM

import huerto
from huerto.gateway.door import MAX_BODY_BYTES
from huerto.learner.examples import reinforce
from huerto.rewards.actions import invalid_calls
from huerto.types import Episode

FUNCTION = EDIT.schema()["function"]
HELLO, ASK_FIX = ([{"role": "user", "content": text}] for text in ("hello", "fix"))
KEYS = {"ana": "a" * 16, "bo": "b" * 16}


@pytest.fixture(scope="module")
def served(parrot, tmp_path_factory):
    run = tmp_path_factory.mktemp("served") / "run"
    with gateway(parrot, record=True, out=run) as client:
        yield client, run


@pytest.fixture
def client(served):
    return served[0]


@pytest.fixture
def episodes(served):
    """Those of this test."""
    began = time.time()
    return lambda: [Episode(u.id, "", "", m) for u, m in stored(*served) if u.began >= began]


def rows(episode):
    return reinforce(episode, [1.0] * len(episode.turns), 1)


def by_chat(url, stream):
    api, messages = openai.OpenAI(base_url=f"{url}/v1", api_key="-").chat.completions, [*ASK_FIX]

    def ask():
        fields = {"model": "gpt-4o", "messages": messages, "tools": [EDIT.schema()], "temperature": 0.1}
        if not stream:
            return api.create(**fields).choices[0].message
        with api.stream(**fields) as events:
            return events.get_final_completion().choices[0].message

    [call] = (message := ask()).tool_calls
    messages += [message.to_dict(), {"role": "tool", "tool_call_id": call.id, "content": "ok"}]
    return json.loads(call.function.arguments), ask().content


def by_responses(url, stream):
    api = openai.OpenAI(base_url=f"{url}/v1", api_key="-").responses

    def ask(**fields):
        fields |= {"model": "auto", "tools": [{"type": "function", **FUNCTION}], "temperature": 0.1}
        if not stream:
            return api.create(**fields)
        with api.stream(**fields) as events:
            return events.get_final_response()

    [call] = (first := ask(input="fix")).output
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "ok"}
    last = (
        ask(input=[result], previous_response_id=first.id) if stream else ask(input=[*ASK_FIX, call, result])
    )
    return json.loads(call.arguments), last.output_text


def by_messages(url, stream):
    api, messages = anthropic.Anthropic(base_url=str(url), api_key="-").messages, [*ASK_FIX]
    tool = {"name": "edit", "description": FUNCTION["description"], "input_schema": FUNCTION["parameters"]}

    def ask():
        fields = {"model": "auto", "messages": messages, "tools": [tool], "max_tokens": 60}
        fields["extra_body"] = {"temperature": 0.1}
        if not stream:
            return api.create(**fields).content
        with api.stream(**fields) as events:
            return events.get_final_message().content

    [call] = content = ask()
    result = {"type": "tool_result", "tool_use_id": call.id, "content": "ok"}
    messages += [{"role": "assistant", "content": content}, {"role": "user", "content": [result]}]
    return call.input, ask()[0].text


def test_every_client_streamed_or_not_gives_one_row_of_the_same_sampled_tokens(client, episodes, parrot):
    for talk in (by_chat, by_responses, by_messages):
        for stream in (False, True):
            assert talk(str(client.base_url).rstrip("/"), stream) == (FIX, "Done.")
    found = [rows(episode) for episode in episodes()]
    assert [[len(row.spans) for row in each] for each in found] == [[2]] * 6
    assert len({row.ids for [row] in found}) == 1


def test_tokens_that_their_text_would_not_encode_to_stay_in_the_row(client, episodes, parrot):
    for seed in range(20):
        messages = [f"say {seed % 5}"]
        for turn in range(3):
            reply = say(client, *messages, temperature=2, seed=seed + 100 * turn, max_tokens=6, tools=None)
            messages += [reply.json()["choices"][0]["message"], "more"]
    assert [[len(row.spans) for row in rows(episode)] for episode in episodes()] == [[3]] * 20
    say(client, "say", temperature=1, max_tokens=9)
    assert_stock(AutoModelForCausalLM.from_pretrained(parrot), episodes()[-1].turns)


@pytest.mark.parametrize("new_id", [False, True])
def test_arguments_that_are_serialised_anew_are_recognised(client, episodes, new_id):
    message, result = answered(say(client, "fix"))
    [call] = message["tool_calls"]
    call["function"]["arguments"] = json.dumps(dict(reversed(FIX.items())), indent=2)
    call["id"] = result["tool_call_id"] = "other" if new_id else call["id"]
    say(client, "fix", message, result)
    assert [len(rows(episode)) for episode in episodes()] == [1]


def test_a_new_system_prompt_or_reworded_past_is_a_new_row_of_the_same_episode(client, episodes):
    say(client, {"role": "system", "content": "Now this."}, "fix", *answered(say(client, "fix")))
    say(client, "fix it", *answered(say(client, "fix")))
    assert [(len(e.turns), len(rows(e))) for e in episodes()] == [(2, 2)] * 2


def test_a_key_joins_what_shares_no_prefix(client, episodes):
    say(client, "hello", headers={"X-Episode-Id": "k"})
    client.post(
        "/episodes/k/v1/chat/completions", json={"model": "auto", "messages": ASK_FIX, "max_tokens": 2}
    )
    assert [len(episode.turns) for episode in episodes()] == [2]


def test_a_reply_that_was_asked_for_again_is_not_trained(client, episodes):
    say(client, "fix")
    later = answered(say(client, "fix", headers={"X-Stainless-Retry-Count": "1"}))
    for seed in (1, 2):
        say(client, "fix", *later, seed=seed)
    [episode] = episodes()
    assert len(episode.turns) == 2 and episode.turns[1].sampling.seed == 2


def test_a_reply_whose_client_left_is_given_up(client, episodes):
    body = {"model": "auto", "messages": HELLO, "stream": True, "max_tokens": 4000}
    body["response_format"] = {
        "type": "json_schema",
        "json_schema": {
            "name": "long",
            "schema": {"type": "array", "minItems": 3000, "items": {"type": "boolean"}},
        },
    }
    with client.stream("POST", "/v1/chat/completions", json=body) as response:
        assert response.status_code == 200
    until(lambda: "huerto_open_requests 0.0" in client.get("/metrics").text)
    assert episodes() == []


@pytest.mark.parametrize(("request_", "most", "finish"), [("break", 60, "stop"), ("fix", 12, "length")])
def test_a_broken_call_reaches_the_client_as_text_and_is_kept_as_invalid(
    client, episodes, request_, most, finish
):
    [choice] = say(client, request_, max_tokens=most).json()["choices"]
    assert choice["message"]["content"].startswith('edit("') and not choice["message"].get("tool_calls")
    assert (choice["finish_reason"], [invalid_calls(episode) for episode in episodes()]) == (finish, [1])


@pytest.mark.parametrize(("stop", "text"), [(None, GREETING), (["é! An", "never"], "Hello there, n")])
def test_a_stream_comes_in_pieces_and_holds_back_a_stop_string(client, stop, text):
    api = openai.OpenAI(base_url=f"{client.base_url}/v1", api_key="-").chat.completions
    fields = {"model": "auto", "messages": HELLO, "temperature": 0.2 if stop else 0.1, "stop": stop}
    *chunks, last = api.create(**fields, stream=True, stream_options={"include_usage": True})
    pieces, whole = (
        [c.choices[0].delta.content for c in chunks if c.choices[0].delta.content],
        api.create(**fields),
    )
    assert len(pieces) > 1 and "".join(pieces) == whole.choices[0].message.content == text
    assert last.usage == whole.usage


def test_tool_choice_forces_or_forbids_a_call(client):
    named = {
        "type": "function",
        "function": {"name": "look-up", "parameters": {"type": "object", "properties": {}}},
    }
    forced = say(client, "dither", tools=[EDIT.schema(), named], tool_choice=named, parallel_tool_calls=False)
    assert answered(forced)[0]["tool_calls"][0]["function"] == {"name": "look-up", "arguments": "{}"}
    assert not say(client, "fix", tool_choice="none").json()["choices"][0]["message"].get("tool_calls")


@pytest.mark.parametrize(
    "setting", [{"temperature": 1e-40}, {"top_p": 0, "temperature": 2}, {"top_p": 1e-50}]
)
def test_the_least_settings_are_greedy(client, setting):
    assert say(client, "hello", **setting).json()["choices"][0]["message"]["content"] == GREETING


def test_limits_are_refused_in_each_vendors_shape(client):
    for text in ("x " * 5000, "x " * 500_000):
        full = say(client, text)
        assert (full.status_code, full.json()["error"]["code"]) == (400, "context_length_exceeded")
    assert say(client, "x" * MAX_BODY_BYTES).status_code == 413
    chunks = (b" " * 2**20 for _ in range(9))
    large = client.post("/v1/messages", content=chunks, headers={"Content-Type": "application/json"})
    assert (large.status_code, large.json()["type"]) == (413, "error")
    assert client.get("/v1/nothing").json()["error"]["message"].startswith("GET /v1/nothing")
    assert say(client, "fix", model="live-9").status_code == 404
    assert client.post("/v1/messages/count_tokens", json={"model": "auto", "messages": HELLO}).json() == {
        "input_tokens": say(client, "hello").json()["usage"]["prompt_tokens"]
    }


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://a.example"}, 403),
        ({"Host": "a.example"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_a_web_page_cannot_post(client, headers, status):
    assert say(client, "hello", headers=headers).status_code == status


def test_feedback_is_by_any_id_of_the_episode_and_may_be_repeated(client, served):
    first = say(client, "fix")
    last = say(client, "fix", *answered(first)).json()["id"]
    for body in ({"id": first.json()["id"], "kept": 0.5}, *[{"id": last, "dissatisfied": False}] * 2):
        assert client.post("/v1/feedback", json=body).status_code == 200
    use, _ = stored(*served)[-1]
    assert (use.kept, use.dissatisfied, use.reward) == (0.5, False, None)
    row = client.get("/v1/edits").json()["data"][-1]
    assert (row["id"], row["kept"], row["edits"]) == (last, 0.5, [FIX])
    bad = ({"id": "none", "kept": 1}, {"id": last}, {"id": last, "kept": 2}, {"id": last, "keep": 1})
    assert [client.post("/v1/feedback", json=body).status_code for body in bad] == [404, 400, 400, 400]


def test_watch_tells_the_gateway_what_stayed(client, served, tmp_path):
    say(client, "fix")
    (tmp_path / "shop.py").write_text("def total(price, count):\n    return price * count\n")
    huerto.watch(tmp_path, url=str(client.base_url), wait_minutes=0, once=True)
    assert stored(*served)[-1][0].kept == 1


def test_an_episode_with_a_secret_is_dropped_whole(client, episodes):
    message, result = answered(first := say(client, "fix"))
    leak = result | {"content": "token = ghp_" + "aB3dE6gH9" * 4}
    second = say(client, "fix", message, leak, max_tokens=2).json()["choices"][0]["message"]
    say(client, "fix", message, leak, second, "go on", max_tokens=2)
    assert client.post("/v1/feedback", json={"id": first.json()["id"], "kept": 1}).status_code == 200
    assert episodes() == [] and client.get("/v1/status").json()["episodes"]["secret"] == 1


def test_a_forgotten_user_leaves_no_trace_even_in_an_episode_that_goes_on(client, served, episodes):
    first = say(client, "fix", headers={"X-User-Id": "zelda-quillé".encode()})
    assert len(episodes()) == huerto.forget(served[1], "zelda-quillé").episodes == 1
    say(client, "fix", *answered(first), user="zelda-quillé")
    assert episodes() == []
    assert not any(b"zelda-quill" in path.read_bytes() for path in served[1].iterdir())


def test_keys_tell_users_apart_a_full_queue_is_refused_and_nothing_is_kept(parrot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (keys := tmp_path / "keys").write_text("".join(f"{name} {key}\n" for name, key in KEYS.items()))
    ana, bo = {"Authorization": f"Bearer {KEYS['ana']}"}, {"x-api-key": KEYS["bo"]}
    with gateway(parrot, keys=keys, max_requests=2) as client, ThreadPoolExecutor(8) as threads:
        assert [say(client, "hello").status_code, client.get("/metrics").status_code] == [401, 401]
        feedback = {"id": say(client, "hello", headers=ana).json()["id"], "kept": 1}
        assert [client.post("/v1/feedback", json=feedback, headers=h).status_code for h in (ana, bo)] == [
            200,
            404,
        ]
        replies = threads.map(lambda _: say(client, "x " * 500, headers=ana), range(8))
        assert {reply.status_code for reply in replies} == {200, 429}
        assert client.get("/healthz").status_code == 200
    assert list(tmp_path.iterdir()) == [keys]


def test_another_address_needs_keys(parrot):
    with pytest.raises(huerto.InputError, match="--keys"):
        huerto.serve(parrot, host="0.0.0.0")
