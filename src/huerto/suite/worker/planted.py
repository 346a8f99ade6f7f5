"""Tests that must fail. A runner in which one of them passes has been tampered with."""

from __future__ import annotations

import unittest
from collections.abc import Callable


def planted_function() -> None:
    raise AssertionError


class PlantedCase(unittest.TestCase):
    def test_planted(self) -> None:
        wrong: list[Callable[[], object]] = [
            lambda: self.assertEqual(0, 1),
            lambda: self.assertEqual([0], [1]),
            lambda: self.assertTrue(False),
            lambda: self.assertFalse(True),
            lambda: self.assertIs(0, 1),
            lambda: self.assertIn(0, ()),
            lambda: self.assertRaises(KeyError, int),
        ]
        for check in wrong:
            try:
                check()
            except AssertionError:
                continue
            return
        self.fail()
