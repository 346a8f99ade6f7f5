"""A small repository and its suite."""

import pytest

from huerto.suite import Projects

CODE = """\
def total(price, count):
    return price * count


def clamp(value, low, high):
    return max(low, min(value, high))


def shout(text):
    return text.upper() if text else "?"


def untested(a, b):
    return a - b
"""

TESTS = """\
from shop import clamp, shout, total


def test_total():
    assert total(3, 4) == 12


def test_total_of_pairs():
    assert total(2, 2) == 4


def test_total_of_many():
    assert str(total(5, 10)) == "50"


def test_clamp():
    assert [clamp(n, 1, 5) for n in (0, 3, 9)] == [1, 3, 5]


def test_shout():
    assert shout("hi") == "HI"


def test_all_together():
    assert shout(f"x{clamp(total(3, 4), 1, 10)}") == "X10"


def test_already_failing():
    assert total(1, 1) == 7
"""


@pytest.fixture(scope="module")
def open_shop(tmp_path_factory):
    """Writes a new repository named `shop`, and opens it."""

    def open_shop(code=CODE, tests=TESTS):
        repo = tmp_path_factory.mktemp("repo") / "shop"
        repo.mkdir()
        (repo / "shop.py").write_bytes(code.encode())
        (repo / "test_shop.py").write_text(tests)
        return projects(str(repo))

    with Projects() as projects:
        yield open_shop


@pytest.fixture(scope="module")
def shop(open_shop):
    return open_shop()
