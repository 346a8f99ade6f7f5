"""Small repositories, and plain git and pytest to hold huerto's verdicts against."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"
NODE_TESTS = "node --test --test-reporter=junit --test-reporter-destination={junit}"

STORE = {
    "store/__init__.py": "",
    "store/prices.py": '''\
def total(price, count):
    """Return the cost of so many items."""
    return price * count


def discounted(price, count, percent=None):
    """Return the cost less a percentage."""
    cost = total(price, count)
    if percent is None:
        return cost
    return cost - cost * percent // 100


def tax(cost):
    return cost // 5 + 1
''',
    "store/stock.py": '''\
from store.prices import total


def worth(shelves):
    """Return the value of all that is in stock."""
    return sum(total(price, count) for price, count in shelves)


def is_low(count, least):
    return count < least


def restock(count, wanted):
    return max(wanted - count, 0)
''',
    "tests/test_prices.py": """\
import unittest

from store.prices import discounted, tax, total


def test_total():
    assert total(3, 4) == 12


def test_total_of_five():
    assert total(2, 5) == 10


class Discounts(unittest.TestCase):
    def test_discounted(self):
        self.assertEqual(discounted(50, 4, 10), 180)
        self.assertEqual(discounted(50, 4), 200)


def test_tax():
    assert tax(100) == 21
""",
    "tests/test_stock.py": """\
from store.stock import is_low, restock, worth


def test_worth():
    assert worth([(3, 4), (5, 6)]) == 42


def test_is_low():
    assert [is_low(n, 3) for n in (2, 3, 4)] == [True, False, False]


def test_restock():
    assert (restock(2, 7), restock(9, 7)) == (5, 0)
""",
}


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
    return folder


def git(folder, *arguments, input=None):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.invalid", *arguments]
    return subprocess.run(command, cwd=folder, input=input, check=True, capture_output=True, text=True).stdout


def commit(folder, files, message):
    write(folder, files)
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message)
    return git(folder, "rev-parse", "HEAD").strip()


def plain_failures(task, scratch, *options):
    """The tests that fail after a plain `git apply`."""
    copy = shutil.copytree(task.spec.repo, scratch / "plain", dirs_exist_ok=True)
    git(copy, "--git-dir", os.devnull, "apply", input=task.spec.patch)
    tests = [*task.spec.fail_to_pass, *task.spec.pass_to_pass]
    command = [sys.executable, "-B", "-m", "pytest", *options, "--color=no", "-rf", "--tb=no", *tests]
    env = os.environ | {"PYTHONPATH": "src", "COLUMNS": "500", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    output = subprocess.run(command, cwd=copy, env=env, capture_output=True, text=True).stdout
    return set(re.findall(r"^(?:SUB)?FAILED(?:\(.*?\))? (.*?)(?: - .*)?$", output, re.M))
