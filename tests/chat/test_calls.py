import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from huerto.chat.calls import parse, render
from huerto.tools.toolbox import TOOLS
from huerto.types import Call

SPECS = [tool.spec for tool in TOOLS.values()]
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("\"'\\\n\r\u2028"))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(TEXT, TEXT, TEXT)
def test_any_text_survives_a_round_trip(path, old, new):
    calls = (Call("edit", {"path": path, "old": old, "new": new}), Call("test"))
    assert parse(render(calls, SPECS), SPECS) == calls


def test_prose_is_passed_over_and_keywords_are_read():
    assert parse("I will look.\nread('a.py', part=\"f\")", SPECS) == (
        Call("read", {"path": "a.py", "part": "f"}),
    )


@pytest.mark.parametrize(
    "text",
    [
        'edit("a.py", "x"',
        'edit("a.py", "x")',
        'read("a", "b", "c")',
        'read("a", path="b")',
        "read(1)",
        "read(open('x').read())",
        'read("a").upper()',
        'read("\\ud800")',
        'delete("a.py")',
        "read(" + "[" * 5000,
    ],
)
def test_a_malformed_call_is_marked_and_never_repaired(text):
    [call] = parse(text, SPECS)
    assert call.error
