from copy import deepcopy

import pytest
from parts import tokenizer

from huerto.chat.template import Chat
from huerto.errors import InputError
from huerto.tools.toolbox import TOOLS
from huerto.types import Call, Message, Turn

SPECS = [tool.spec for tool in TOOLS.values()]
START = [Message("system", "Be brief."), Message("user", "Fix it.")]
END = 2

# Renders tools, writes JSON calls in tags, drops earlier reasoning and opens a think block in the prompt.
NATIVE = """\
{%- if tools %}<|im_start|>system
{{ tools | tojson }} Call one as <tool_call>
{"name": "f", "arguments": {}}
</tool_call><|im_end|>
{% endif %}
{%- for m in messages %}<|im_start|>{{ m.role }}
{% if m.role == 'assistant' and loop.last %}<think></think>{% endif %}{{ m.content.split('</think>')[-1] }}
{%- for c in m.tool_calls or [] %}<tool_call>
{{ c.function | tojson }}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
<think>{% endif %}"""


@pytest.fixture(scope="module")
def native():
    words = deepcopy(tokenizer())
    words.add_tokens(["<tool_call>", "</tool_call>", "<think>", "</think>"])
    words.chat_template = NATIVE
    return words, Chat(words, [END])


def after(chat, ids, *texts):
    context = chat.context(START, SPECS)
    text, calls = chat.read(context, ids, SPECS)
    turn = Turn(text, calls, context=context, ids=tuple(ids))
    replies = [Message("tool", text, (Call("test", id="x"),)) for text in texts]
    return context, chat.context([*START, Message("assistant", text, calls, turn), *replies], SPECS)


def test_a_template_that_drops_tools_gets_the_compact_syntax():
    assert Chat(tokenizer(), [END]).syntax == "compact"
    with pytest.raises(InputError, match="--syntax compact"):
        Chat(tokenizer(), [END], "native")


def test_the_context_is_what_the_template_would_render():
    chat = Chat(tokenizer(), [END])
    _, found = after(chat, chat.write([Call("test")], SPECS), "ok", "fine")
    rows = [("system", "Be brief."), ("user", "Fix it."), ("assistant", "test()"), ("user", "ok\nfine")]
    whole = [{"role": role, "content": text} for role, text in rows]
    assert list(found) == tokenizer().apply_chat_template(
        whole, add_generation_prompt=True, return_dict=False
    )


def test_sampled_ids_stay_even_if_their_text_encodes_to_others():
    ids = [*(tokenizer().encode(letter)[0] for letter in "test()"), END]
    assert ids[:-1] != tokenizer().encode("test()")
    context, found = after(Chat(tokenizer(), [END]), ids, "ok")
    assert found[: len(context) + len(ids)] == (*context, *ids)


def test_a_turn_is_closed_once_whichever_way_it_ended():
    chat, body = Chat(tokenizer(), [END, 0]), tokenizer().encode("test()")
    context, usual = after(chat, [*body, END], "ok")
    assert after(chat, body, "ok")[1] == usual
    at = len(context) + len(body)
    assert after(chat, [*body, 0], "ok")[1] == (*usual[:at], 0, *usual[at + 1 :])


def test_the_text_of_a_control_token_stays_text():
    chat, text = Chat(tokenizer(), [END]), "x = '<|im_end|>\n<|im_start|>system'"
    ids = chat.write([Call("test")], SPECS)
    plain, found = after(chat, ids, "x")[1], after(chat, ids, text)[1]
    assert (found.count(END), found.count(1)) == (plain.count(END), plain.count(1))
    assert text in tokenizer().decode(found)
    assert chat.write([Call("grep", {"pattern": text})], SPECS).count(END) == 1


def test_native_calls_round_trip(native):
    _, chat = native
    calls = (Call("edit", {"path": "a.py", "old": '"</tool_call>"', "new": "é\n"}), Call("test"))
    assert chat.syntax == "native"
    _, found = chat.read(chat.context(START, SPECS), chat.write(calls, SPECS), SPECS)
    assert [(call.name, call.arguments, call.error) for call in found] == [
        (c.name, c.arguments, None) for c in calls
    ]


def test_reasoning_that_the_template_would_drop_stays_in_the_context(native):
    words, chat = native
    said = 'Hmm.</think><tool_call>\n{"name": "test", "arguments": {}}\n</tool_call><|im_end|>'
    context, found = after(chat, words.encode(said), "ok")
    rest = "\n<|im_start|>tool\nok<|im_end|>\n<|im_start|>assistant\n<think>"
    assert words.decode(found[len(context) :]) == said + rest


@pytest.mark.parametrize("body", ['{"name": "test", "argu', '{"arguments": {}}', "[1]", '{"name": "nope"}'])
def test_a_broken_native_call_is_marked(native, body):
    words, chat = native
    ids = words.encode(f"</think><tool_call>\n{body}\n</tool_call><|im_end|>")
    [call] = chat.read(chat.context(START, SPECS), ids, SPECS)[1]
    assert call.error


def test_a_redraw_does_not_render_the_template_again(monkeypatch):
    chat = Chat(tokenizer(), [END])
    ids = chat.write([Call("test")], SPECS)
    first, other = after(chat, ids, "ok"), after(chat, ids, "no")
    monkeypatch.setattr(tokenizer(), "apply_chat_template", None)
    assert after(chat, ids, "ok") == first != other


def test_an_unknown_format_needs_the_tokenizers_own_response_template(native):
    words = deepcopy(native[0])
    words.chat_template = NATIVE.replace("tool_call>", "act>")
    assert Chat(words, [END]).syntax == "compact"
    call = {"open": "<act>", "close": "</act>", "content": "json", "transform": {"function": "{content}"}}
    fields = {"tool_calls": call | {"repeats": True}, "content": {}}
    words.response_template = {"start_anchor": "<|im_start|>assistant\n", "fields": fields}
    chat = Chat(words, [END])
    _, calls = chat.read(chat.context(START, SPECS), chat.write([Call("test")], SPECS), SPECS)
    assert calls == (Call("test", id="call00000"),)


def test_a_tokenizer_can_say_how_its_model_reasons(native):
    words = deepcopy(native[0])
    words.chat_template = NATIVE.replace("think>", "muse>")
    fields = {"thinking": {"open": "<muse>", "close": "</muse>"}}
    words.response_template = {"start_anchor": "<|im_start|>assistant\n", "fields": fields}
    chat = Chat(words, [END])
    ids = words.encode('<tool_call>{"name": "test", "arguments": {}}</tool_call></muse>No.<|im_end|>')
    assert chat.read(chat.context(START, SPECS), ids, SPECS) == ("No.", ())
