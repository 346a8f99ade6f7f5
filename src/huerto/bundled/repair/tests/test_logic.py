from logic import (
    all_on,
    any_true,
    both,
    both_given,
    can_bake,
    can_drive,
    can_walk,
    count_true,
    differ,
    first_false,
    flip_all,
    implies,
    is_false,
    is_given,
    is_none,
    is_true,
    needs_coat,
    neither,
    none_true,
    not_both,
    or_default,
    said_yes,
    some_false,
    to_bit,
    yes_no,
)


def test_both():
    assert both(True, False) is False
    assert both(True, True) is True
    assert both(False, True) is False


def test_neither():
    assert neither(True, False) is False
    assert neither(False, False) is True
    assert neither(False, True) is False


def test_not_both():
    assert not_both(True, False) is True
    assert not_both(True, True) is False
    assert not_both(False, True) is True


def test_differ():
    assert differ(1, 2) is True
    assert differ(2, 2) is False
    assert differ(2, 1) is True


def test_implies():
    assert implies(True, False) is False
    assert implies(False, False) is True
    assert implies(True, True) is True


def test_is_none():
    assert is_none(None) is True
    assert is_none(0) is False


def test_is_given():
    assert is_given(0) is True
    assert is_given(None) is False


def test_is_true():
    assert is_true(True) is True
    assert is_true(False) is False
    assert is_true(1) is False


def test_is_false():
    assert is_false(False) is True
    assert is_false(True) is False
    assert is_false(0) is False


def test_any_true():
    assert any_true([False, True]) is True
    assert any_true([False, False]) is False


def test_none_true():
    assert none_true([False, True]) is False
    assert none_true([False, False]) is True


def test_some_false():
    assert some_false([False, True]) is True
    assert some_false([True, True]) is False


def test_flip_all():
    assert flip_all([True, False]) == [False, True]
    assert flip_all([True]) == [False]


def test_count_true():
    assert count_true([True, True, False]) == 2
    assert count_true([False]) == 0


def test_first_false():
    assert first_false([True, False]) == 1
    assert first_false([False, True]) == 0


def test_all_on():
    assert all_on(2) == [True, True]
    assert all_on(1) == [True]


def test_yes_no():
    assert yes_no(True) == "yes"
    assert yes_no(False) == "no"


def test_to_bit():
    assert to_bit(True) == 1
    assert to_bit(False) == 0


def test_or_default():
    assert or_default("a", "b") == "a"
    assert or_default("", "b") == "b"


def test_can_walk():
    assert can_walk(True, True) is False
    assert can_walk(True, False) is True
    assert can_walk(False, False) is False


def test_can_drive():
    assert can_drive(18, True) is True
    assert can_drive(17, True) is False
    assert can_drive(19, False) is False


def test_needs_coat():
    assert needs_coat(True, False, False) is True
    assert needs_coat(False, True, False) is True
    assert needs_coat(False, False, True) is True


def test_can_bake():
    assert can_bake(False, True, True) is False
    assert can_bake(True, True, False) is False
    assert can_bake(True, True, True) is True


def test_said_yes():
    assert said_yes("YES") is True
    assert said_yes("no") is False
    assert said_yes("zzz") is False


def test_both_given():
    assert both_given(1, None) is False
    assert both_given(0, 0) is True
    assert both_given(None, 1) is False
