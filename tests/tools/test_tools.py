import asyncio
import threading
from dataclasses import replace

import pytest

from huerto.sandbox import Workspace
from huerto.tools import toolbox
from huerto.tools.desk import Desk, Reply, Room
from huerto.types import Call


@pytest.fixture
def use(arena, shop_folder):
    """Runs calls, given as tuples, as one turn. The desk carries over."""
    suite = arena.suites(str(shop_folder))
    room = Room("Fix it.", suite.sandbox, suite.interpreter, lambda: suite, 300)

    def use(*calls):
        names = [[p.name for p in toolbox.TOOLS[name].spec.parameters] for name, *_ in calls]
        made = [
            Call(c[0], dict(zip(keys, c[1:], strict=False))) for c, keys in zip(calls, names, strict=True)
        ]
        replies, use.desk = asyncio.run(toolbox.run_calls(room, use.desk, made))
        return [reply.text for reply in replies]

    use.desk = Desk(Workspace(suite.base))
    return use


def shown(desk):
    return [excerpt.text for excerpt in desk.excerpts()]


def test_read_takes_lines_or_a_symbol(use):
    change = "def change(paid, cost):\n    return paid - cost"
    assert use(("read", "shop.py", "9-10"), ("read", "./shop.py", "change")) == [change, change]
    assert use(("read", "shop.py", "size")) == use(("read", "shop.py", "Cart.size"))
    assert shown(use.desk)[0] == change


def test_only_what_fits_the_output_counts_as_shown(use):
    [text] = use(("read", "shop.py"))
    assert text.endswith("are cut]") and "is_free" not in text
    assert shown(use.desk) == [text.rpartition("\n")[0]]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (("read", "nope.py"), "no file"),
        (("read", "../outside"), "outside the repository"),
        (("read", "shop.py", "900-901"), "has lines 1-27"),
        (("read", "shop.py", "nope"), "no function or class"),
        (("grep", "("), "bad regular expression"),
        (("grep", "(a{999}){999}"), "too large"),
        (("edit", "shop.py", "nope", "x"), "is not in"),
        (("edit", "shop.py", "return 0", "x"), "in 2 places"),
        (("edit", "shop.py", "", "x"), "exists"),
        (("edit", ".git/hooks/x", "", "x"), "outside the repository"),
        (("edit", "shop.py/inner.py", "", "x"), "shop.py"),
        (("undo",), "no edit to undo"),
    ],
)
def test_a_refused_call_says_why_and_changes_nothing(use, call, cause):
    [text] = use(call)
    assert text.startswith("error:") and cause in text
    assert not use.desk.workspace.changes


def test_grep_shows_lines_that_can_then_be_edited(use):
    assert use(("grep", r"min\(")) == ["shop.py:23:    return min(prices)"]
    assert shown(use.desk) == ["    return min(prices)"]


def test_of_two_places_an_edit_means_the_one_last_shown(use):
    use(("read", "shop.py", "size"), ("read", "shop.py", "cheapest"))
    assert use(("edit", "shop.py", "return 0", "none = 0\n        return none")) == ["ok"]
    assert use.desk.lines("shop.py")[15].strip() == "return 0"
    assert shown(use.desk)[1].endswith("none = 0\n        return none\n    return min(prices)")


def test_an_edit_creates_a_file_keeps_line_ends_and_can_be_undone(use):
    use(("edit", "new/a.txt", "", "one\r\ntwo\r\n"), ("edit", "new/a.txt", "one\ntwo", "1\n2\n3"))
    assert use.desk.workspace.read("new/a.txt") == b"1\r\n2\r\n3\r\n"
    assert use(("undo",), ("read", "new/a.txt"), ("undo",)) == ["ok", "one\ntwo", "ok"]
    assert not use.desk.workspace.changes


def test_what_a_command_writes_is_kept_but_not_taken_as_shown(use, shop_folder):
    use(("read", "shop.py", "change"), ("read", "test_shop.py", "1"))
    assert use(("terminal", "echo secret > shop.py; python -c 'print(6 * 7)'; exit 3")) == ["42\n[exit 3]"]
    assert use.desk.text("shop.py") == "secret\n"
    assert [excerpt.path for excerpt in use.desk.excerpts()] == ["test_shop.py"]
    assert "def total" in (shop_folder / "shop.py").read_text()


def test_a_failure_leads_to_its_function_once(use):
    assert use(("test",)) == ["All tests pass."]
    assert use(("edit", "shop.py", "price * count", "price + count"), ("test",))[1] == (
        "test_shop.py::test_total fails:\nassert total(3, 4) == 12\nE 7 == 12\n"
        'Suspect, in shop.py:\ndef total(price, count):\n    """Return the cost."""\n    return price + count'
    )
    assert shown(use.desk) == ["def total(price, count):", "    return price + count"]
    assert "Suspect" not in use(("edit", "shop.py", "price + count", "price - count"), ("test",))[1]
    assert "SyntaxError" in use(("edit", "shop.py", "price - count", "price -"), ("test",))[1]


def test_calls_that_only_look_run_at_once(use, monkeypatch):
    both = threading.Barrier(2, timeout=20)
    meet = replace(toolbox.TOOLS["read"], run=lambda room, desk, path: Reply(f"{path} {both.wait() >= 0}"))
    monkeypatch.setitem(toolbox.TOOLS, "read", meet)
    assert use(("read", "a"), ("read", "b")) == ["a True", "b True"]
