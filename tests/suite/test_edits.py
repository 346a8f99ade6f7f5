"""Reading an edit piece by piece gives what parsing both whole files would."""

import ast

import pytest

from huerto.suite.edits import body_edit
from huerto.suite.outline import functions_in, skeleton

SOURCE = '''\
import os

@staticmethod
def first(a):
    """Doc."""
    return a
def second(): return 2

class Third:
    size = 3

    def method(self):
        for _ in ():
            pass
        return os.sep

def last():
    return 4
'''
LINES = SOURCE.splitlines(keepends=True)
NEW_LINES = ["", "\n", "    x = 1\n", "        x = 1\n", "x = 1\n", '"""\n', "    break\n", "def f():\n"]


@pytest.mark.parametrize("new", NEW_LINES)
@pytest.mark.parametrize("removed", [0, 1])
def test_an_edit_is_classified_as_the_whole_file_would_be(new, removed):
    for at in range(len(LINES) + 1):
        text = "".join([*LINES[:at], new, *LINES[at + removed :]])
        try:
            compile(text, "", "exec")
        except SyntaxError:
            with pytest.raises(SyntaxError):
                body_edit(SOURCE.encode(), text.encode())
            continue
        edit = body_edit(SOURCE.encode(), text.encode())
        assert (edit is not None) == (skeleton(ast.parse(text)) == skeleton(ast.parse(SOURCE))), text
        if edit:
            assert edit.after == functions_in(ast.parse(text))


def test_only_the_statements_that_differ_are_sent():
    text = SOURCE.replace("return a", "a += 1\n    return a").replace("return 4", "return 5")
    edit = body_edit(SOURCE.encode(), text.encode())
    assert [piece["functions"] for piece in edit.request("a.py")["pieces"]] == [
        [("first", 3, 3)],
        [("last", 17, 18)],
    ]
