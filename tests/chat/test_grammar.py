import asyncio
from dataclasses import replace

import pytest
from parts import tiny_model, tokenizer

from huerto.agents.harness import Harness
from huerto.chat.calls import parse, parse_leniently, render
from huerto.chat.grammar import turn_grammar
from huerto.policies.local import LocalPolicy
from huerto.tools.toolbox import TOOLS
from huerto.types import Call, Excerpt, Message, Offer, Sampling

SPECS = tuple(tool.spec for tool in TOOLS.values())
CODE = 'def f(a):\n\tname = "é\\n" + \'x\'\n\n    print("hi")\n    return a - 1'
OFFER = Offer(SPECS, (Excerpt("a.py", 1, CODE), Excerpt("b.py", 7, "y = 2")))


@pytest.fixture(scope="module")
def model():
    return tiny_model()


def allows(model, offer, *calls):
    ids = [*tokenizer().encode(render(calls, SPECS)), model.end_ids[0]]
    return model.masks.start(turn_grammar(offer)).accepts(ids) == len(ids)


def edit(path, old):
    return Call("edit", {"path": path, "old": old, "new": 'any "text"\n'})


def test_every_run_of_shown_lines_can_be_edited(model):
    lines = CODE.split("\n")
    runs = ["\n".join(lines[a:b]).strip() for a in range(5) for b in range(a + 1, 6)]
    assert all(allows(model, OFFER, edit("a.py", run), Call("test")) for run in runs if run)
    assert allows(model, OFFER, edit("new.py", ""))


@pytest.mark.parametrize(("path", "old"), [("a.py", "return a + 1"), ("a.py", "y = 2"), ("c.py", "y = 2")])
def test_text_that_was_not_shown_in_that_file_cannot(model, path, old):
    assert not allows(model, OFFER, edit(path, old))


def test_undo_is_a_turn_of_its_own_after_an_edit(model):
    assert allows(model, OFFER, Call("undo"))
    assert not allows(model, OFFER, Call("undo"), edit("a.py", "return a - 1"))
    assert not allows(model, replace(OFFER, closed=("undo",)), Call("undo"))


def test_a_random_model_makes_only_open_and_valid_calls(model):
    offer = Offer((TOOLS["test"].spec, TOOLS["undo"].spec), closed=("undo",))
    policy = LocalPolicy.of(model, mask=True)
    for seed in range(5):
        turn = asyncio.run(policy.act([Message("user", "go")], offer, Sampling(seed=seed)))
        assert not turn.cut_off
        assert turn.calls and all(call == Call("test") for call in turn.calls)


def test_only_paths_that_the_agent_was_told_of_can_be_named(model):
    offer = replace(OFFER, paths=("a.py", "src/é b.py"))
    good = [Call("read", {"path": "src/é b.py", "part": "f"}), Call("grep", {"pattern": "x", "path": "src"})]
    assert allows(model, offer, *good, Call("ls", {"path": "*.md"}), edit("new.py", ""))
    bad = [Call("read", {"path": "c.py"}), Call("read", {"path": "src"}), Call("lint", {"path": "lib"})]
    assert not any(allows(model, offer, call) for call in [*bad, edit("a.py", "")])
    assert not allows(model, Offer(SPECS, paths=()), good[0]) and allows(
        model, Offer(SPECS, paths=()), Call("ls")
    )


def test_an_offer_holds_what_was_shown_and_no_more(arena, wrong_total):
    async def paths(*calls):
        env = arena.env(replace(wrong_total, statement="See docs/absent.md, and fix total()."))
        await env.step(calls)
        return set(env.offer().paths)

    assert asyncio.run(paths(Call("read", {"path": "guess.py"}))) == {"docs/absent.md"}
    assert asyncio.run(paths(Call("ls"))) == {"docs/absent.md", "shop.py", "test_shop.py"}


def test_edit_opens_after_a_first_look_and_undo_after_an_edit(arena, wrong_total):
    env, closed = arena.env(wrong_total), []
    for call in Call("ls"), edit("new.py", ""), Call("undo"):
        closed.append(env.offer().closed)
        asyncio.run(env.step([call]))
    assert [*closed, env.offer().closed] == [("undo", "edit"), ("undo",), (), ("undo",)]


def test_no_edit_follows_a_test_and_nothing_follows_finish(model):
    test, change, finish = Call("test"), edit("b.py", "y = 2"), Call("finish")
    assert allows(model, OFFER, change, change, test, finish) and allows(model, OFFER, test, Call("ls"), test)
    turns = [test, change], [test, Call("ls"), change], [finish, test], [test] * 5
    assert not any(allows(model, OFFER, *calls) for calls in turns)


def test_a_renamed_tool_is_written_masked_and_read_by_its_new_name(model):
    harness = Harness(tools=("test",), renames=(("test", "check"),))
    turn = asyncio.run(
        LocalPolicy.of(model, mask=True).act([Message("user", "go")], Offer(harness.specs), Sampling())
    )
    assert turn.text.startswith("check()") and set(map(str, turn.calls)) == {str(Call("test"))}
    assert "test" not in harness.system_prompt and parse("test()", harness.specs)[0].error


def test_the_lenient_parser_finds_whole_calls_anywhere_and_mends_none():
    text = 'I will `edit("a.py",\n  "f(x)", \'test()\')` and then run test(). Do not call os.ls().'
    assert parse(text, SPECS) == ()
    assert parse_leniently(text, SPECS) == (
        Call("edit", {"path": "a.py", "old": "f(x)", "new": "test()"}),
        Call("test"),
    )
    assert [bool(call.error) for call in parse_leniently('edit("a.py", "x", "y', SPECS)] == [True]


def test_options_are_all_that_their_tool_takes(model):
    whole, open_ended = edit("b.py", "y = 2"), Call("edit", {"path": "a.py", "old": "return a - 1"})
    offer = replace(OFFER, options=(whole, open_ended, Call("read", {"path": "a.py", "part": "f"})))
    assert allows(model, offer, whole, Call("test")) and allows(model, offer, edit("a.py", "return a - 1"))
    other = Call("edit", {**whole.arguments, "new": "y = 3"})
    refused = [other, edit("a.py", "def f(a):"), Call("read", {"path": "a.py"})]
    assert not any(allows(model, offer, call) for call in refused)
