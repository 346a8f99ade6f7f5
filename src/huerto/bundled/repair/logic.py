"""Truth values and everyday rules."""


def both(a, b):
    """Return whether a and b are both true."""
    return a and b


def neither(a, b):
    """Return whether neither a nor b is true."""
    return not (a or b)


def not_both(a, b):
    """Return whether a and b are not both true."""
    return not (a and b)


def differ(a, b):
    """Return whether a is not equal to b."""
    return a != b


def implies(a, b):
    """Return whether a is false or b is true."""
    return not a or b


def is_none(value):
    """Return whether the value is None."""
    return value is None


def is_given(value):
    """Return whether the value is not None."""
    return value is not None


def is_true(value):
    """Return whether the value is exactly True."""
    return value is True


def is_false(value):
    """Return whether the value is exactly False."""
    return value is False


def any_true(flags):
    """Return whether any flag is true."""
    return any(flags)


def none_true(flags):
    """Return whether no flag is true."""
    return not any(flags)


def some_false(flags):
    """Return whether not all flags are true."""
    return not all(flags)


def flip_all(flags):
    """Return the opposite of each flag."""
    return [not flag for flag in flags]


def count_true(flags):
    """Return how many flags are True."""
    return flags.count(True)


def first_false(flags):
    """Return the index of the first False."""
    return flags.index(False)


def all_on(count):
    """Return a list of count True values."""
    return [True] * count


def yes_no(flag):
    """Return yes if the flag is true, else no."""
    return "yes" if flag else "no"


def to_bit(flag):
    """Return 1 if the flag is true, else 0."""
    return 1 if flag else 0


def or_default(value, default):
    """Return the value, or the default if empty."""
    return value or default


def can_walk(sunny, tired):
    """Return whether it is sunny and not tired."""
    return sunny and not tired


def can_drive(age, licensed):
    """Return whether licensed and at least 18."""
    return licensed and age >= 18


def needs_coat(cold, rain, snow):
    """Return whether there is cold, rain or snow."""
    return cold or rain or snow


def can_bake(flour, eggs, milk):
    """Return whether there is flour, eggs and milk."""
    return flour and eggs and milk


def said_yes(answer):
    """Return whether the answer is yes, in any case."""
    return answer.lower() == "yes"


def both_given(a, b):
    """Return whether a and b are both not None."""
    return a is not None and b is not None
