"""A function's split follows from its name."""

from collections import Counter

import pytest

from huerto.tasks.splits import assign_splits


def functions(count, repo="shop"):
    return [(repo, f"{repo}/core.py::f{n}", f"code {n}") for n in range(count)]


def test_the_shares_are_70_10_20():
    shares = {split: n / 5000 for split, n in Counter(assign_splits(functions(5000)).values()).items()}
    assert shares == pytest.approx({"train": 0.7, "validation": 0.1, "held_out": 0.2}, abs=0.02)


def test_new_functions_move_no_old_one():
    assert assign_splits(functions(100)).items() <= assign_splits(functions(200)).items()


def test_renaming_the_folder_moves_no_function():
    assert list(assign_splits(functions(100)).values()) == list(
        assign_splits(functions(100, "clone")).values()
    )


def test_copies_share_a_split_across_repositories():
    splits = assign_splits(functions(50) + functions(50, "fork"))
    assert all(splits[f"shop/core.py::f{n}"] == splits[f"fork/core.py::f{n}"] for n in range(50))


def test_three_functions_fill_three_splits():
    for n in range(100):
        assert set(assign_splits(functions(3, f"repo{n}")).values()) == {"train", "validation", "held_out"}
