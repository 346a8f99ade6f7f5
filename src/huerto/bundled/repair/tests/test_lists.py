from lists import (
    all_off,
    backwards,
    count_up,
    doubled,
    drop_none,
    every_other,
    first,
    first_or,
    has_duplicates,
    is_empty,
    is_longer,
    is_missing,
    is_pair,
    is_sorted,
    last,
    last_index,
    middle,
    pair_up,
    positives,
    prepend,
    rest,
    rotate_left,
    second,
    surround,
    swap_pair,
    without,
    zeros,
)


def test_first():
    assert first([4, 5, 6]) == 4
    assert first([7]) == 7


def test_second():
    assert second([4, 5, 6]) == 5
    assert second([7, 8]) == 8


def test_last():
    assert last([4, 5, 6]) == 6
    assert last([7]) == 7


def test_rest():
    assert rest([4, 5, 6]) == [5, 6]
    assert rest([7]) == []


def test_middle():
    assert middle([4, 5, 6, 7, 8]) == 6
    assert middle([7]) == 7


def test_last_index():
    assert last_index([4, 5, 6]) == 2
    assert last_index([7]) == 0


def test_every_other():
    assert every_other([1, 2, 3, 4]) == [1, 3]
    assert every_other([7]) == [7]


def test_backwards():
    assert backwards([1, 2, 3]) == [3, 2, 1]
    assert backwards([]) == []


def test_prepend():
    assert prepend([1, 2], 3) == [3, 1, 2]
    assert prepend([], 1) == [1]


def test_surround():
    assert surround([1, 2], 0) == [0, 1, 2, 0]
    assert surround([], 5) == [5, 5]


def test_rotate_left():
    assert rotate_left([1, 2, 3]) == [2, 3, 1]
    assert rotate_left([7]) == [7]


def test_is_empty():
    assert is_empty([]) is True
    assert is_empty([0]) is False


def test_is_pair():
    assert is_pair([1, 2]) is True
    assert is_pair([1]) is False
    assert is_pair([1, 2, 3]) is False


def test_is_missing():
    assert is_missing([1, 2], 3) is True
    assert is_missing([1, 2], 2) is False


def test_is_sorted():
    assert is_sorted([1, 2, 3]) is True
    assert is_sorted([2, 1]) is False


def test_has_duplicates():
    assert has_duplicates([1, 2, 1]) is True
    assert has_duplicates([1, 2]) is False


def test_is_longer():
    assert is_longer([1, 2], [3]) is True
    assert is_longer([1], [2]) is False
    assert is_longer([], [1]) is False


def test_without():
    assert without([1, 2, 3], 2) == [1, 3]
    assert without([4], 4) == []


def test_drop_none():
    assert drop_none([1, None, 0]) == [1, 0]
    assert drop_none([None]) == []


def test_positives():
    assert positives([-1, 0, 1]) == [1]
    assert positives([2, 3]) == [2, 3]


def test_doubled():
    assert doubled([1, 3]) == [2, 6]
    assert doubled([5]) == [10]


def test_zeros():
    assert zeros(3) == [0, 0, 0]
    assert zeros(0) == []


def test_all_off():
    assert all_off(2) == [False, False]
    assert all_off(1) == [False]


def test_count_up():
    assert count_up(3) == [1, 2, 3]
    assert count_up(1) == [1]


def test_pair_up():
    assert pair_up([1], [2]) == [(1, 2)]
    assert pair_up([], []) == []


def test_swap_pair():
    assert swap_pair(1, 2) == (2, 1)
    assert swap_pair(5, 3) == (3, 5)


def test_first_or():
    assert first_or([4, 5], 9) == 4
    assert first_or([], 9) == 9
