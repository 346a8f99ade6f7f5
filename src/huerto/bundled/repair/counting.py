"""Whole numbers and simple statistics."""


def is_even(n):
    """Return whether n is even."""
    return n % 2 == 0


def is_odd(n):
    """Return whether n is odd."""
    return n % 2 == 1


def is_multiple(n, factor):
    """Return whether n is a multiple of the factor."""
    return n % factor == 0


def is_nonzero(n):
    """Return whether n is not zero."""
    return n != 0


def is_single_digit(n):
    """Return whether n is from 0 to 9."""
    return 0 <= n <= 9


def is_outside(n, low, high):
    """Return whether n is below low or above high."""
    return n < low or n > high


def is_rising(a, b, c):
    """Return whether each number is below the next."""
    return a < b and b < c


def is_close(a, b):
    """Return whether they differ by at most one."""
    return abs(a - b) <= 1


def negate(n):
    """Return n with the opposite sign."""
    return -n


def reciprocal(n):
    """Return one divided by n."""
    return 1 / n


def power(base, exponent):
    """Return the base raised to the exponent."""
    return base**exponent


def remainder(a, b):
    """Return the remainder of a divided by b."""
    return a % b


def last_digit(n):
    """Return the last digit of n."""
    return n % 10


def clamp(n, low, high):
    """Return n kept between low and high."""
    return max(low, min(n, high))


def mean(values):
    """Return the sum divided by the count."""
    return sum(values) / len(values)


def percent(part, whole):
    """Return the part as a percent of the whole."""
    return 100 * part / whole


def sum_to(n):
    """Return the sum of 1 to n."""
    return n * (n + 1) // 2


def sum_of_squares(values):
    """Return the sum of each value squared."""
    return sum(v * v for v in values)


def all_positive(values):
    """Return whether all values are above zero."""
    return all(v > 0 for v in values)


def any_even(values):
    """Return whether any value is even."""
    return any(v % 2 == 0 for v in values)


def count_zeros(values):
    """Return how many values are zero."""
    return values.count(0)


def second_smallest(values):
    """Return the second smallest value."""
    return sorted(values)[1]


def nearest_zero(values):
    """Return the value closest to zero."""
    return min(values, key=abs)


def at_least_one(n):
    """Return n, but at least one."""
    return max(n, 1)


def neighbors(n):
    """Return the numbers just before and after n."""
    return n - 1, n + 1


def safe_divide(a, b):
    """Return a over b, or zero when undefined."""
    return a / b if b != 0 else 0
