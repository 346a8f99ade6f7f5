import asyncio
import threading
from dataclasses import replace

import pytest

from huerto.sandbox import Workspace
from huerto.sandbox.entry import EXECUTABLE, Entry
from huerto.tools import toolbox
from huerto.tools.desk import Desk, Reply
from huerto.types import Call, Setup


@pytest.fixture
def use(arena, shop_folder):
    """Runs calls, given as tuples, as one turn. The desk carries over."""
    project = arena.projects(shop_folder)
    short = replace(arena, harness=replace(arena.harness, max_output_chars=300))

    def room():
        return short.room("Fix it.", project, Workspace(project.base), str.upper)

    def use(*calls):
        names = [[p.name for p in toolbox.TOOLS[name].spec.parameters] for name, *_ in calls]
        made = [
            Call(c[0], dict(zip(keys, c[1:], strict=False))) for c, keys in zip(calls, names, strict=True)
        ]
        replies, use.desk = asyncio.run(toolbox.run_calls(room(), use.desk, made))
        return [reply.text for reply in replies]

    use.desk = Desk(Workspace(project.base))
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


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("return price*count", "x", "spaces, tabs or line breaks differ"),
        ('    """\n\treturn price * count', "x", "spaces, tabs or line breaks differ"),
        ("return prices * count", "x", "line 6 differs"),
        ("return price + count", "return price * count", "may have been made"),
    ],
)
def test_an_edit_that_does_not_match_says_why_and_shows_the_nearest_text(use, old, new, cause):
    [text] = use(("edit", "shop.py", old, new))
    assert cause in text and text.endswith("\n    return price * count")
    assert shown(use.desk)[0].endswith("    return price * count")


def test_an_edit_in_the_wrong_file_or_of_several_places_says_where(use):
    use(("read", "test_shop.py", "test_total"))
    assert "it is in test_shop.py" in use(("edit", "shop.py", "def test_total():", "x"))[0]
    assert "at lines 16, 22" in use(("edit", "shop.py", "return 0", "x"))[0]


def test_an_edit_keeps_mixed_line_ends_a_byte_order_mark_and_the_mode(use):
    use(("terminal", r"printf '\357\273\277a\r\nb\nc\r\nd' > run; chmod +x run"))
    use(("edit", "run", "a\nb\nc", "A\nB\nC"), ("edit", "run", "B", "B\nb"), ("edit", "run", "d", "d\ne"))
    assert use.desk.workspace.entry("run") == Entry(b"\xef\xbb\xbfA\r\nB\nb\nC\r\nd\r\ne", EXECUTABLE)


def test_ls_lists_all_that_fits_and_else_one_level(use):
    assert use(("ls",), ("ls", "test_*")) == ["shop.py\ntest_shop.py", "test_shop.py"]
    use(("terminal", "mkdir -p a/b a/c; touch a/d; for n in $(seq 60); do touch a/b/$n a/c/$n; done"))
    assert use(("ls",), ("ls", "a/")) == [
        "a/ (121 files)\nshop.py\ntest_shop.py",
        "a/b/ (60 files)\na/c/ (60 files)\na/d",
    ]
    assert use(("ls", "a/b"))[0].endswith("more are cut]") and "error" in use(("ls", "nope"))[0]


def test_lint_follows_the_edits_and_the_repositorys_configuration(use):
    assert use(("lint",)) == ["No findings."]
    use(("edit", "new.py", "", "import os\n"))
    assert use(("lint",))[0].startswith("new.py:1:8: F401")
    use(("edit", "ruff.toml", "", 'fix = true\nlint.ignore = ["F401"]\n'))
    assert use(("lint", "new.py")) == ["No findings."]


def test_lint_can_be_the_repositorys_own_command(arena, shop_folder):
    project = arena.projects(shop_folder, Setup(lint_command="echo checked {paths}; rm shop.py; exit 1"))
    start = Workspace(project.base)
    room, desk = arena.room("", project, start, str), Desk(start.write("a b; c", b""))
    [reply], after = asyncio.run(toolbox.run_calls(room, desk, [Call("lint")]))
    assert (reply.text, after.workspace) == ("checked a b; c\n[exit 1]", desk.workspace)


def test_search_shows_lines_that_can_be_edited_and_ask_reaches_the_user(use):
    [found, answer] = use(("search", "the lowest price"), ("ask", "which?"))
    assert found.startswith("shop.py:20-23 cheapest\ndef cheapest(prices):\n") and answer == "WHICH?"
    assert shown(use.desk)[0].startswith("def cheapest(prices):")
