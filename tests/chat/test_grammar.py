import asyncio

import pytest
from parts import tiny_model, tokenizer

from huerto.chat.calls import render
from huerto.chat.grammar import turn_grammar
from huerto.policies.local import LocalPolicy
from huerto.tools.toolbox import TOOLS
from huerto.types import Call, Excerpt, Message, Offer, Sampling

SPECS = tuple(tool.spec for tool in TOOLS.values())
CODE = 'def f(a):\n\tname = "é\\n" + \'x\'\n\n    print("hi")\n    return a - 1'
OFFER = Offer(SPECS, (Excerpt("a.py", 1, CODE), Excerpt("b.py", 7, "y = 2")), can_undo=True)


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
    assert not allows(model, Offer(SPECS, OFFER.shown), Call("undo"))


def test_a_random_model_makes_only_open_and_valid_calls(model):
    offer = Offer((TOOLS["test"].spec, TOOLS["undo"].spec))
    policy = LocalPolicy.of(model, mask=True)
    for seed in range(5):
        turn = asyncio.run(policy.act([Message("user", "go")], offer, Sampling(seed=seed)))
        assert not turn.cut_off
        assert turn.calls and all(call == Call("test") for call in turn.calls)
