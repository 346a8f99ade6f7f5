import asyncio
import random
from dataclasses import replace

import pytest

from huerto.agents.harness import Harness
from huerto.designer.bugs import Bugs
from huerto.designer.drafting import Writer
from huerto.designer.garden import Garden
from huerto.policies.scripted import ScriptedPolicy
from huerto.types import Call

RIGHT = "return price * count"


@pytest.fixture(scope="module")
def tasks(shop_tasks):
    return [replace(t, split="held_out" if t.cluster.endswith("change") else "train") for t in shop_tasks]


def drafts(arena, tasks, folder, *edits):
    bugs, replies = Bugs(Garden(folder), arena, tasks, is_small=False), iter(edits)

    def script(messages, offer):
        return (
            "Look closely."
            if offer.prose
            else [Call("edit", dict(zip(("path", "old", "new"), next(replies), strict=True)))]
        )

    writer = Writer.of(ScriptedPolicy(script), Harness.for_syntax("native"), len(edits) - 1)
    order = bugs.commission("bug", str, random.Random(0), "shop/shop.py::total")
    return asyncio.run(writer.write(order, "bug_0", "cohort"))[0]


def test_a_designed_bug_is_a_task_that_the_repositorys_tests_grade(arena, tasks, tmp_path):
    [design] = drafts(arena, tasks, tmp_path, ("shop.py", RIGHT, "return price * count * count"))
    task = design.bug
    assert (task.split, task.cluster) == ("train", "shop/shop.py::total") and design.hint == "Look closely."
    assert task.spec.fail_to_pass == ("test_shop.py::test_total",) and "count * count" in task.lineage[-1]
    assert asyncio.run(arena.win(task))


def test_edits_that_leave_the_function_or_break_nothing_are_refused(arena, tasks, wrong_total, tmp_path):
    [known] = arena.fixes(wrong_total)
    edits = {
        ("shop.py", "return paid - cost", "return paid + cost"): "outside",
        ("shop.py", RIGHT, "return 0\nlen = None"): "outside",
        ("test_shop.py", "== 12", "== 13"): "outside",
        ("conftest.py", "", "x = 1"): "outside",
        ("shop.py", RIGHT, "return count * price"): "uncaught",
        ("shop.py", RIGHT, "return price *"): "load",
        ("shop.py", "no such line", "x"): "malformed",
        ("shop.py", RIGHT, known.old): "duplicate",
    }
    found = drafts(arena, tasks, tmp_path, *edits)
    assert [design.refusal for design in found] == list(edits.values())
    assert all(design.reward < 0 and not design.bug for design in found)


@pytest.mark.parametrize("named", [True, False])
def test_a_held_out_function_is_never_offered(arena, tasks, tmp_path, named):
    tasks = [t if named or t.split == "train" else replace(t, cluster="") for t in tasks]
    tasks += [] if named else [replace(tasks[0], cluster="shop/shop.py::change", split="train")]
    offered = {
        name.rpartition("::")[2] for name in Bugs(Garden(tmp_path), arena, tasks, is_small=True).targets
    }
    assert "total" in offered and "change" not in offered
