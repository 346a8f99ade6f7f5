from counting import (
    all_positive,
    any_even,
    at_least_one,
    clamp,
    count_zeros,
    is_close,
    is_even,
    is_multiple,
    is_nonzero,
    is_odd,
    is_outside,
    is_rising,
    is_single_digit,
    last_digit,
    mean,
    nearest_zero,
    negate,
    neighbors,
    percent,
    power,
    reciprocal,
    remainder,
    safe_divide,
    second_smallest,
    sum_of_squares,
    sum_to,
)


def test_is_even():
    assert is_even(4) is True
    assert is_even(3) is False
    assert is_even(2) is True


def test_is_odd():
    assert is_odd(3) is True
    assert is_odd(4) is False
    assert is_odd(5) is True


def test_is_multiple():
    assert is_multiple(6, 3) is True
    assert is_multiple(7, 3) is False


def test_is_nonzero():
    assert is_nonzero(1) is True
    assert is_nonzero(0) is False
    assert is_nonzero(-1) is True


def test_is_single_digit():
    assert is_single_digit(9) is True
    assert is_single_digit(0) is True
    assert is_single_digit(10) is False


def test_is_outside():
    assert is_outside(0, 1, 3) is True
    assert is_outside(4, 1, 3) is True
    assert is_outside(1, 1, 1) is False


def test_is_rising():
    assert is_rising(1, 2, 2) is False
    assert is_rising(1, 2, 3) is True
    assert is_rising(2, 2, 3) is False


def test_is_close():
    assert is_close(4, 5) is True
    assert is_close(3, 5) is False
    assert is_close(5, 5) is True


def test_negate():
    assert negate(3) == -3
    assert negate(-2) == 2


def test_reciprocal():
    assert reciprocal(4) == 0.25
    assert reciprocal(2) == 0.5


def test_power():
    assert power(2, 3) == 8
    assert power(5, 2) == 25


def test_remainder():
    assert remainder(7, 3) == 1
    assert remainder(2, 5) == 2


def test_last_digit():
    assert last_digit(47) == 7
    assert last_digit(30) == 0


def test_clamp():
    assert clamp(3, 1, 5) == 3
    assert clamp(9, 1, 5) == 5
    assert clamp(0, 1, 5) == 1


def test_mean():
    assert mean([1, 2]) == 1.5
    assert mean([2, 4, 6]) == 4


def test_percent():
    assert percent(1, 8) == 12.5
    assert percent(3, 4) == 75


def test_sum_to():
    assert sum_to(4) == 10
    assert sum_to(1) == 1


def test_sum_of_squares():
    assert sum_of_squares([1, 3]) == 10
    assert sum_of_squares([4]) == 16


def test_all_positive():
    assert all_positive([1, 0]) is False
    assert all_positive([1, 2]) is True


def test_any_even():
    assert any_even([1, 2]) is True
    assert any_even([1, 3]) is False


def test_count_zeros():
    assert count_zeros([0, 1, 0]) == 2
    assert count_zeros([1]) == 0


def test_second_smallest():
    assert second_smallest([5, 1, 3]) == 3
    assert second_smallest([2, 4]) == 4


def test_nearest_zero():
    assert nearest_zero([-5, 2, 7]) == 2
    assert nearest_zero([-1, 3]) == -1


def test_at_least_one():
    assert at_least_one(0) == 1
    assert at_least_one(5) == 5


def test_neighbors():
    assert neighbors(5) == (4, 6)
    assert neighbors(0) == (-1, 1)


def test_safe_divide():
    assert safe_divide(3, 2) == 1.5
    assert safe_divide(3, 0) == 0
    assert safe_divide(3, 1) == 3
