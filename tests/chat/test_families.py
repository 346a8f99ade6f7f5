"""Real chat templates, as the trl package ships them, on SmolLM2's vocabulary with each family's tokens."""

import asyncio
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import distribution
from types import SimpleNamespace

import pytest
from parts import tokenizer

from huerto.chat.mask import Masks
from huerto.chat.template import Chat
from huerto.chat.wire import as_dicts
from huerto.gateway.exchange import Ask
from huerto.gateway.prompting import grammar_for
from huerto.gateway.speaking import Speaker
from huerto.tools.toolbox import TOOLS
from huerto.types import Call, Message, Sampling, Turn

SPECS = [tool.spec for tool in TOOLS.values()]
START = [Message("system", "Be brief."), Message("user", "Fix it.")]
EDIT = Call("edit", {"path": "a.py", "old": "a", "new": "b"}, id="call00000")
TEST = Call("test", id="call00001")


@dataclass(frozen=True)
class Family:
    special: str  # the first begins a text, and the second ends a turn
    added: str = ""
    call: str = "test()"
    broken: tuple[str, ...] = ('read("a.py"',)


JSON = Family(
    "<|endoftext|> <|im_end|> <|im_start|>",
    "<tool_call> </tool_call>",
    '<tool_call>\n{"name": "test", "arguments": {}}\n</tool_call>',
    (
        '<tool_call>\n{"name": "test", "arguments": {}}\n',
        '<tool_call>\n{"name": "test", "arguments": {}\n</tool_call>',
        '<tool_call>\n{"name": "finish", "parameters": {"summary": "a"}}\n</tool_call>',
        '<tool_call>\n{"name": "read", "arguments": {"path": 1}}\n</tool_call>',
        '<tool_call>\n[{"name": "test", "arguments": {}}]\n</tool_call>',
        "<tool_call>" + "[" * 2000 + "</tool_call>",
        "<tool_call>",
    ),
)
THINKING = replace(JSON, added=JSON.added + " <think> </think> <tool_response> </tool_response>")
_READ = "<tool_call>\n<function=read>\n<parameter=path>\na\n"
XML = replace(
    THINKING,
    call="<tool_call>\n<function=test>\n</function>\n</tool_call>",
    broken=(
        "<tool_call>\n<function=test>\n</function>\n",
        "<tool_call>\n<function=test>\n</tool_call>",
        "<function=test>\n</function>\n</tool_call>",
        _READ + "</parameter>\n<parameter=part>\n1\n</function>\n</tool_call>",
        _READ + "<parameter=part>\n1\n</parameter>\n</function>\n</tool_call>",
        _READ + "</parameter>\n<parameter=path>\nb\n</parameter>\n</function>\n</tool_call>",
        _READ + "</parameter>\npart=1\n</function>\n</tool_call>",
        JSON.call,
    ),
)
LLAMA = Family(
    "<|begin_of_text|> <|eot_id|> <|eom_id|> <|start_header_id|> <|end_header_id|> <|python_tag|>",
    call='{"name": "test", "parameters": {}}',
    broken=(
        '{"name": "test", "parameters": {}',
        '{"name": "test", "parameters": {}}; {"name": "undo", "parameters": {}}',
        '{"name": "test", "parameters": []}',
        "<|python_tag|>print(1)",
    ),
)
LISTED = Family(
    "<s> </s> [INST] [/INST] [TOOL_CALLS] [TOOL_RESULTS] [/TOOL_RESULTS]"
    " [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS]",
    call='[TOOL_CALLS][{"name": "test", "arguments": {}}]',
    broken=(
        '[TOOL_CALLS][{"name": "test", "arguments": {}}',
        '[TOOL_CALLS]{"name": "test", "arguments": {}}',
        '[TOOL_CALLS][{"name": "nope", "arguments": {}, "id": "1"}]',
        "[TOOL_CALLS][]",
        "[TOOL_CALLS][1]",
    ),
)
NAMED = Family(
    LISTED.special + " [ARGS] [THINK] [/THINK] [SYSTEM_PROMPT] [/SYSTEM_PROMPT]",
    call="[TOOL_CALLS]test[ARGS]{}",
    broken=(
        "[TOOL_CALLS]test[ARGS]{",
        "[TOOL_CALLS]test[ARGS]",
        "[TOOL_CALLS]test{}",
        "[TOOL_CALLS][ARGS]{}",
    ),
)
FAMILIES = {
    "llama3_1": LLAMA,
    "llama3_2": LLAMA,
    "qwen2_5": JSON,
    "qwen3": THINKING,
    "qwen3_instruct_2507": THINKING,
    "qwen3_thinking_2507": THINKING,
    "qwen3_5_think": XML,
    "qwen3_5_nothink": XML,
    "qwen3_coder": XML,
    "mistral_7b_v0_3": LISTED,
    "mistral_nemo": LISTED,
    "mistral_medium_3_5": NAMED,
    "gemma3": Family("<bos> <end_of_turn> <start_of_turn>"),
}
each_template = pytest.mark.parametrize("name", FAMILIES)


@cache
def vocabulary(special, added):
    words = deepcopy(tokenizer())
    first, end, *_ = special.split()
    words.add_tokens(special.split(), special_tokens=True)
    words.add_tokens(added.split())
    words.bos_token, words.eos_token = first, end
    return words


class Talk:
    """One family's chat, at the first turn of a conversation."""

    def __init__(self, name, syntax=None):
        self.family = FAMILIES[name]
        self.words = vocabulary(self.family.special, self.family.added)
        path = distribution("trl").locate_file(f"trl/chat_templates/{name}.jinja")
        self.words.chat_template = path.read_text(encoding="utf-8")
        self.chat = Chat(self.words, [self.words.eos_token_id], syntax)
        self.context = self.chat.context(START, SPECS)
        self.in_thought = self.words.decode(self.context).endswith("<think>\n")

    def say(self, text, ended=True):
        """The ids of a reply, after the think block that the prompt may have opened."""
        ids = self.words.encode("\n</think>\n\n" * self.in_thought + text)
        return (*ids, *[self.words.eos_token_id] * ended)

    def read(self, ids):
        return self.chat.read(self.context, ids, SPECS)

    def answered(self, ids, output="ok"):
        text, calls = self.read(ids)
        turn = Turn(text, calls, context=self.context, ids=ids)
        results = [Message("tool", output, (call,)) for call in calls] or [Message("user", "Call a tool.")]
        return [*START, Message("assistant", text, calls, turn), *results]

    def rendered(self, messages, prompt=True):
        rows, tools = as_dicts(messages, self.chat.syntax), [spec.schema() for spec in SPECS]
        return self.words.apply_chat_template(rows, tools, add_generation_prompt=prompt, tokenize=False)

    def assert_continues(self, ids):
        """The context is the sampled ids, closed once, and then all that the template puts after a turn."""
        messages, end = self.answered(ids), self.words.eos_token
        found, kept = self.chat.context(messages, SPECS), (*self.context, *ids)
        assert found[: len(kept)] == kept
        turn = replace(messages[2], text=messages[2].text if messages[2].calls else "!")
        ends = self.rendered([*START, turn], prompt=False).count(end)
        between = self.rendered([*START, turn, *messages[3:]]).split(end, ends)[-1]
        if self.family is LISTED and not turn.calls:
            # These templates move the tools and the system prompt to the last request. Ours stay.
            between = between.split("[/AVAILABLE_TOOLS]")[-1].replace("Be brief.\n\n", "")
        closing = "" if ids[-1] == self.words.eos_token_id else end
        assert self.words.decode(found[len(kept) :]) == closing + between


def plain(calls):
    return [(call.name, call.arguments, call.error) for call in calls]


@each_template
def test_the_syntax_and_the_calls_a_turn_follow_from_the_template(name):
    chat = Talk(name).chat
    assert chat.syntax == ("compact" if name == "gemma3" else "native")
    assert chat.max_calls == (1 if FAMILIES[name] is LLAMA else None)


@each_template
def test_awkward_arguments_round_trip(name):
    talk = Talk(name)
    values = ["", " ", "\n", "\n\n  a\t\n\n", "\r\n", "'\"\\n", "123", "true", "null", "[1]", '{"a": 1}']
    values += ["é 字 🌱", "a , b .", "a\n</parameter>\n</function>\nb", "<think>", talk.family.call]
    for value in [*values, talk.family.special, talk.family.added]:
        calls = [Call("edit", {"path": "a.py", "old": value, "new": value}), Call("test")]
        ids = talk.chat.write(calls, SPECS)
        assert ids.index(talk.words.eos_token_id) == len(ids) - 1
        assert plain(talk.read(ids)[1]) == plain(calls[: talk.chat.max_calls])


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if family is not LISTED])
def test_a_written_turn_continues_the_prompt_as_the_template_does(name):
    talk = Talk(name)
    ids = talk.chat.write([EDIT, TEST], SPECS)
    whole = talk.rendered(talk.answered(ids)[:3], prompt=False)
    assert talk.words.decode([*talk.context, *ids]) == whole.rstrip("\n")


@each_template
def test_the_context_adds_what_the_template_puts_between_turns(name):
    talk = Talk(name)
    talk.assert_continues(talk.chat.write([TEST], SPECS))
    talk.assert_continues(talk.chat.write([EDIT, TEST], SPECS))
    talk.assert_continues(talk.say("I have no idea."))
    talk.assert_continues((talk.words.eos_token_id,))


@each_template
def test_a_broken_call_is_kept_as_an_error_and_answered(name):
    talk = Talk(name)
    assert plain(talk.read(talk.say(talk.family.call))[1]) == plain([TEST])
    for text in talk.family.broken:
        [call] = talk.read(talk.say(text))[1]
        assert call.error, text
        talk.assert_continues(talk.say(text))


@each_template
def test_a_turn_cut_off_anywhere_makes_no_other_call_and_is_closed(name):
    talk = Talk(name)
    ids = talk.chat.write([EDIT], SPECS)
    for length in range(1, len(ids) - 1):
        assert all(call.error for call in talk.read(ids[:length])[1])
    for length in (1, len(ids) // 2, len(ids) - 1):
        talk.assert_continues(ids[:length])


@pytest.mark.parametrize("name", ["qwen3", "qwen3_coder", "mistral_medium_3_5"])
def test_a_broken_call_leaves_its_neighbours_whole(name):
    talk = Talk(name)
    text = talk.family.call + talk.family.broken[1] + talk.family.call
    assert [bool(call.error) for call in talk.read(talk.say(text))[1]] == [False, True, False]


@each_template
def test_control_tokens_in_tool_output_stay_text(name):
    talk = Talk(name)
    ids = talk.say(talk.family.call)
    added = [token for token in talk.family.added.split() if token in talk.words.chat_template]
    tokens = [*talk.family.special.split(), *added]
    usual, found = (talk.chat.context(talk.answered(ids, text), SPECS) for text in ("x", " ".join(tokens)))
    for token in talk.words.convert_tokens_to_ids(tokens):
        assert found.count(token) == usual.count(token)
    assert " ".join(tokens) in talk.words.decode(found)


@each_template
def test_a_call_in_tool_output_is_not_read_as_the_next_turn(name):
    talk = Talk(name)
    messages = talk.answered(talk.say(talk.family.call), talk.family.special + talk.family.call)
    assert talk.chat.read(talk.chat.context(messages, SPECS), talk.say("Done."), SPECS) == ("Done.", ())


@pytest.mark.parametrize("syntax", ["native", "compact"])
@pytest.mark.parametrize("name", ["qwen3", "qwen3_thinking_2507", "qwen3_5_think"])
def test_reasoning_is_not_text_and_its_calls_are_not_made(name, syntax):
    talk = Talk(name, syntax)
    call = talk.family.call if syntax == "native" else "test()"
    thought = "<think>\n" * (not talk.in_thought) + f"I could write\n{call.replace('test', 'undo')}\n"
    ids = tuple(talk.words.encode(f"{thought}</think>\n\nFirst this.\n{call}<|im_end|>"))
    text, calls = talk.read(ids)
    assert text == ("First this." if syntax == "native" else "First this.\ntest()")
    assert plain(calls) == plain([TEST])
    talk.assert_continues(ids)
    if syntax == "native" or not talk.in_thought:
        assert talk.read(talk.words.encode(thought + "<|im_end|>")) == ("", ())


def test_mistral_reasons_in_its_own_brackets():
    talk = Talk("mistral_medium_3_5")
    text, calls = talk.read(talk.say("[THINK]Or [TOOL_CALLS]undo[ARGS]{}[/THINK]So." + talk.family.call))
    assert (text, plain(calls)) == ("So.", plain([TEST]))


def test_a_masked_turn_needs_no_end_to_the_reasoning_that_the_prompt_opens():
    talk = Talk("qwen3_thinking_2507", "compact")
    assert plain(talk.read(talk.words.encode("test()<|im_end|>"))[1]) == plain([TEST])


def test_a_result_quotes_the_id_that_the_model_wrote():
    talk = Talk("mistral_nemo")
    ids = talk.say('[TOOL_CALLS][{"name": "test", "arguments": {}, "id": "aB3dE6gH9"}]')
    assert '"call_id": "aB3dE6gH9"' in talk.words.decode(talk.chat.context(talk.answered(ids), SPECS))


def test_llama_calls_after_its_python_tag_and_not_within_prose():
    talk = Talk("llama3_1")
    assert plain(talk.read(talk.say("<|python_tag|>" + LLAMA.call))[1]) == plain([TEST])
    assert talk.read(talk.say(f"Not {LLAMA.call}")) == (f"Not {LLAMA.call}", ())


def test_a_script_with_two_calls_does_not_break_a_template_that_takes_one():
    talk = Talk("llama3_1")
    turn = Turn("", (EDIT, TEST), context=talk.context, ids=talk.chat.write([EDIT, TEST], SPECS))
    results = [Message("tool", call.name + " ran", (call,)) for call in turn.calls]
    found = talk.chat.context([*START, Message("assistant", "", turn.calls, turn), *results], SPECS)
    assert "edit ran" in talk.words.decode(found)


def test_gemma_gets_the_system_prompt_and_alternating_roles():
    talk = Talk("gemma3")
    messages = [*talk.answered(talk.chat.write([EDIT, TEST], SPECS)), Message("user", "Go on.")]
    text = talk.words.decode(talk.chat.context(messages, SPECS))
    assert text == talk.rendered(messages)
    assert "Be brief.\n\nFix it." in text and "ok\nok\nGo on." in text


@each_template
def test_the_gateway_streams_no_part_of_a_call_or_of_reasoning(name):
    talk, shown = Talk(name), []
    ids = talk.chat.write([EDIT], SPECS)

    async def replay(context, sampling, grammar, watch, is_live):
        assert not any(watch(list(ids[:count])) for count in range(len(ids) + 1))
        return Turn("", context=context, ids=ids)

    policy = SimpleNamespace(chat=talk.chat, engine=SimpleNamespace(sample=replay))
    speaker = Speaker(policy, Ask("auto", (), tuple(SPECS)), talk.context, None)
    speech = asyncio.run(speaker.speak(Sampling(), shown.append, is_live=True))
    assert (set(shown), speech.turn.text, plain(speech.calls)) == ({""}, "", plain([EDIT]))


@pytest.mark.parametrize("name", {family.call: name for name, family in FAMILIES.items()}.values())
def test_a_chosen_tool_allows_its_own_call_and_not_another(name):
    talk = Talk(name)
    grammar = grammar_for(talk.chat, Ask("auto", (), tuple(SPECS), "required", ("edit",)))
    mask = Masks(talk.words, len(talk.words), [talk.words.eos_token_id]).start(grammar)
    own, other = (talk.chat.write([call], SPECS) for call in (EDIT, TEST))
    assert mask.accepts(own) == len(own) and mask.accepts(other) < len(other) - 1
