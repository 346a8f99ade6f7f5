from tables import (
    all_filled,
    bottom_right,
    cell,
    cell_count,
    checked,
    column_count,
    count_of,
    empty_keys,
    first_column,
    has_empty_row,
    has_key,
    in_both,
    in_either,
    invert,
    is_enabled,
    lacks_value,
    largest_value,
    lookup,
    only_left,
    overlap,
    row_minimums,
    single_entry,
    sorted_keys,
    total_value,
    unchecked,
    upper_keys,
    zero_counts,
)


def test_has_key():
    assert has_key({"a": 1}, "a") is True
    assert has_key({"a": 1}, "b") is False


def test_lacks_value():
    assert lacks_value({"a": 1}, 2) is True
    assert lacks_value({"a": 1}, 1) is False


def test_lookup():
    assert lookup({"a": 1}, "a", 9) == 1
    assert lookup({}, "a", 9) == 9


def test_count_of():
    assert count_of({}, "a") == 0
    assert count_of({"a": 3}, "a") == 3


def test_is_enabled():
    assert is_enabled({}, "a") is True
    assert is_enabled({"a": False}, "a") is False


def test_sorted_keys():
    assert sorted_keys({"b": 1, "a": 2}) == ["a", "b"]
    assert sorted_keys({}) == []


def test_total_value():
    assert total_value({1: 5, 2: 3}) == 8
    assert total_value({}) == 0


def test_largest_value():
    assert largest_value({"a": 5, "b": 3}) == 5
    assert largest_value({"a": 1}) == 1


def test_invert():
    assert invert({"a": 1}) == {1: "a"}
    assert invert({}) == {}


def test_single_entry():
    assert single_entry("a", 1) == {"a": 1}
    assert single_entry(2, 3) == {2: 3}


def test_zero_counts():
    assert zero_counts(["a"]) == {"a": 0}
    assert zero_counts([]) == {}


def test_unchecked():
    assert unchecked(["a"]) == {"a": False}
    assert unchecked([]) == {}


def test_checked():
    assert checked(["a"]) == {"a": True}
    assert checked([]) == {}


def test_upper_keys():
    assert upper_keys({"a": 1}) == ["A"]
    assert upper_keys({}) == []


def test_empty_keys():
    assert empty_keys({"a": "", "b": "x"}) == ["a"]
    assert empty_keys({}) == []


def test_all_filled():
    assert all_filled({"a": "x", "b": ""}) is False
    assert all_filled({"a": "x"}) is True


def test_in_both():
    assert in_both(1, [1], [2]) is False
    assert in_both(1, [1], [1]) is True
    assert in_both(1, [2], [1]) is False


def test_in_either():
    assert in_either(1, [1], [2]) is True
    assert in_either(1, [2], [1]) is True
    assert in_either(1, [2], [3]) is False


def test_only_left():
    assert only_left([1, 2], [2, 3]) == {1}
    assert only_left([4], []) == {4}


def test_overlap():
    assert overlap({1, 2}, {2}) is True
    assert overlap({1}, {2}) is False


def test_cell():
    assert cell([[1, 2], [3, 4]], 0, 1) == 2
    assert cell([[1, 2], [3, 4]], 1, 0) == 3


def test_column_count():
    assert column_count([[1, 2, 3]]) == 3
    assert column_count([[1], [2]]) == 1


def test_first_column():
    assert first_column([[1, 2], [3, 4]]) == [1, 3]
    assert first_column([[5]]) == [5]


def test_row_minimums():
    assert row_minimums([[1, 2], [4, 3]]) == [1, 3]
    assert row_minimums([[5]]) == [5]


def test_cell_count():
    assert cell_count([[1, 2, 3], [4, 5, 6]]) == 6
    assert cell_count([[1]]) == 1


def test_has_empty_row():
    assert has_empty_row([[1], []]) is True
    assert has_empty_row([[1], [2]]) is False


def test_bottom_right():
    assert bottom_right([[1, 2, 3], [4, 5, 6], [7, 8, 9]]) == 9
    assert bottom_right([[5]]) == 5
