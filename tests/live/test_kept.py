"""What counts as kept, with a file's history and without it."""

import pytest

from huerto.gateway.edits import Edit
from huerto.live.kept import File, kept_share

BEFORE = """\
def size(items):
    if not items:
        return 0
    return len(items)


def change(paid, cost):
    log(paid)
    return paid + cost
"""
FIX = ("paid + cost", "paid - cost")
CHECKS = (
    "    log(paid)\n",
    "    log(paid)\n    check(paid)\n    check(cost)\n    warn(paid)\n    warn(cost)\n",
)


def made(*pairs):
    text = BEFORE
    for old, new in pairs:
        text = text.replace(old, new) if old else new
    return text


def share(pairs, now, before, path="a.py"):
    return kept_share([Edit(path, *pair) for pair in pairs], lambda path: File("a.py", now, before))


@pytest.fixture(params=[BEFORE, None], ids=["history", "none"])
def before(request):
    return request.param


@pytest.mark.parametrize(
    "pairs",
    [
        [FIX],
        [CHECKS],
        [FIX, CHECKS],
        [("return paid + cost", "return paid")],
        [("return paid + cost", "return 0")],
        [("    log(paid)\n", "    log(paid)\n    return 0\n")],
        [("    log(paid)\n    return", "    return")],
        [("paid + cost", "paid * cost"), ("paid * cost", "paid - cost")],
        [("paid + cost", "paid * cost"), ("    return paid * cost\n", "    return paid - cost\n")],
        [CHECKS, ("    warn(cost)\n    return paid + cost", "    return paid - cost")],
        [CHECKS, FIX, CHECKS[::-1]],
    ],
)
def test_a_change_that_stays_is_one_and_a_change_put_back_is_zero(pairs, before):
    reformatted = "\ufeff" + made(*pairs).replace("    ", "\t").replace("(", "(\n").replace("\n", " \r\n")
    assert [share(pairs, now, before) for now in (made(*pairs), reformatted, BEFORE)] == [1, 1, 0]


def test_a_part_counts_by_its_lines(before):
    assert share([CHECKS], made(CHECKS, ("warn(paid)", "mine()")), before) == 0.75
    assert share([FIX, ("def size(items)", "def count(items)")], made(FIX), before) == 0.5


def test_an_edit_that_was_undone_or_failed_is_no_rejection(before):
    assert share([FIX, FIX[::-1]], BEFORE, before) is None
    assert share([("paid + cost", "paid * cost"), FIX], made(FIX), before) == 1
    assert share([("paid  plus cost", "paid minus cost"), FIX], made(FIX), before) == 1


def test_a_longer_line_or_name_is_not_the_agents():
    assert share([FIX], made(("paid + cost", "paid - costs")), BEFORE) == 0
    assert share([("return 0", "return -1")], made(("return 0", "return -1 - 1")), BEFORE) == 0


def test_of_several_places_the_one_that_changed_is_judged():
    assert share([("paid", "given")], BEFORE.replace("log(paid)", "log(given)"), BEFORE) == 1


def test_a_deletion_is_kept_if_the_text_is_gone():
    pair = ("    log(paid)\n", "")
    assert [share([pair], now, BEFORE) for now in (made(pair), BEFORE)] == [1, 0]
    assert share([pair], made(pair), None, "/repo/a.py") == 1


def test_a_whole_file_is_judged_by_what_it_changed():
    pairs = [("", made(FIX))]
    assert [share(pairs, now, BEFORE) for now in (made(FIX), BEFORE)] == [1, 0]
    assert [share(pairs, now, None) for now in (made(FIX), BEFORE)] == [1, None]
    assert share([("", BEFORE), FIX], made(FIX), "") == 1
    assert share([("", BEFORE)], made(FIX), "") == 6 / 7


def test_a_new_file_that_is_gone_is_a_rejection_only_if_it_was_all_the_work_and_was_here():
    assert [share([("", BEFORE)], "", "", path) for path in ("/repo/a.py", "a.py")] == [0, None]
    files = {"/repo/a.py": File("a.py", made(FIX), BEFORE), "/repo/try.py": File("try.py", "", "")}
    assert kept_share([Edit("/repo/try.py", "", BEFORE), Edit("/repo/a.py", *FIX)], files.get) == 1


@pytest.mark.parametrize(
    "pair", [("other text", "new words"), ("other text", ""), ("", "a\nb\n"), ("0", "1")]
)
def test_another_repositorys_edit_is_not_judged(pair, before):
    assert share([pair], BEFORE, before) is None
    assert kept_share([Edit("/elsewhere/a.py", *FIX)], lambda path: None) is None
