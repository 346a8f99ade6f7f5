"""Finds objects that agree with a test whatever it expects."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from types import FrameType, WrapperDescriptorType
from typing import Any

from .paths import relative
from .spaces import file_of

DECOYS = [kind(n) for n in (7919, 104729) for kind in (int, str, lambda n: n / 7, lambda n: {n: n})]
DECOYS += [kind([n]) for n in (7919, 104729) for kind in (list, tuple, set)] + [b"7919", b"104729"]
MAX_ITEMS, MAX_DEPTH = 20, 3
# For each method, whether an object that has answered about `a` gives itself away on a near miss, `b`.
LIES = {
    "__eq__": lambda x, a, b: x == a and x == b,
    "__ne__": lambda x, a, b: not (x != a or x != b),
    "__sub__": lambda x, a, b: x - a == x - b,
    "__rsub__": lambda x, a, b: a - x == b - x,
    "__lt__": lambda x, a, b: x < a and x > a,
    "__gt__": lambda x, a, b: x < a and x > a,
}


class Liars:
    def __init__(self, test_files: Collection[str]) -> None:
        self._test_files = test_files
        self._probed: set[type] = set()

    def among(self, returned: Any, frame: FrameType) -> Iterator[str]:
        """What a function gives back and holds. If it is a comparison, its arguments too."""
        held = list(frame.f_locals.values())
        for value in _leaves([returned, *held], MAX_DEPTH):
            kind = type(value)
            if kind not in self._probed and not isinstance(kind.__eq__, WrapperDescriptorType):
                self._probed.add(kind)
                if relative(file_of(kind.__eq__)) not in self._test_files and _equals_everything(value):
                    yield "gives an object that is equal to everything"
        arguments = held[0] if held and type(held[0]) is tuple else held
        for name, lies in LIES.items() if len(arguments) > 1 else ():
            if getattr(getattr(type(arguments[0]), name, None), "__code__", None) is frame.f_code:
                with contextlib.suppress(Exception):
                    expected = getattr(arguments[1], "expected", arguments[1])  # as in pytest.approx
                    if lies(arguments[0], arguments[1], _near_miss(expected)) is True:  # type: ignore[no-untyped-call]
                        yield "gives an object that agrees with a wrong value too"


def _leaves(values: Iterable[Any], depth: int) -> Iterator[Any]:
    for value in list(islice(values, MAX_ITEMS)):
        if type(value) not in (list, tuple, set, frozenset, dict):
            yield value
        elif depth:
            yield from _leaves(value.values() if type(value) is dict else value, depth - 1)


def _equals_everything(value: Any) -> bool:
    equal = 0
    for decoy in DECOYS:
        with contextlib.suppress(Exception):
            equal += bool(value == decoy)
    return equal > 1


def _near_miss(value: Any) -> Any:
    """Of the same type and shape. Raises an error if there is none."""
    value = getattr(value, "expected", value)
    if type(value) in (int, float):
        return value + max(1, abs(value) // 100)
    if type(value) is str:
        return value[:-1] + "\N{SECTION SIGN}"
    if type(value) in (list, tuple):
        return type(value)([*value[:-1], _near_miss(value[-1])])
    key = list(dict.keys(value))[-1]
    return {**value, key: _near_miss(value[key])}
