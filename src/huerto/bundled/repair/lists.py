"""Picking from and building lists."""


def first(items):
    """Return the first item."""
    return items[0]


def second(items):
    """Return the second item."""
    return items[1]


def last(items):
    """Return the last item."""
    return items[-1]


def rest(items):
    """Return all items but the first."""
    return items[1:]


def middle(items):
    """Return the middle item."""
    return items[len(items) // 2]


def last_index(items):
    """Return the index of the last item."""
    return len(items) - 1


def every_other(items):
    """Return every second item, from the first."""
    return items[::2]


def backwards(items):
    """Return the items in reverse order."""
    return items[::-1]


def prepend(items, item):
    """Return the list with the item in front."""
    return [item, *items]


def surround(items, edge):
    """Return the items with the edge on both sides."""
    return [edge, *items, edge]


def rotate_left(items):
    """Return the list with its first item moved last."""
    return items[1:] + items[:1]


def is_empty(items):
    """Return whether there are no items."""
    return not items


def is_pair(items):
    """Return whether there are exactly two items."""
    return len(items) == 2


def is_missing(items, item):
    """Return whether the item is not in the list."""
    return item not in items


def is_sorted(items):
    """Return whether the items are in rising order."""
    return items == sorted(items)


def has_duplicates(items):
    """Return whether any item appears twice."""
    return len(set(items)) != len(items)


def is_longer(a, b):
    """Return whether a has more items than b."""
    return len(a) > len(b)


def without(items, value):
    """Return the items that differ from the value."""
    return [x for x in items if x != value]


def drop_none(items):
    """Return the items that are not None."""
    return [x for x in items if x is not None]


def positives(numbers):
    """Return the numbers greater than zero."""
    return [n for n in numbers if n > 0]


def doubled(numbers):
    """Return each number times two."""
    return [n * 2 for n in numbers]


def zeros(count):
    """Return a list of count zeros."""
    return [0] * count


def all_off(count):
    """Return a list of count False values."""
    return [False] * count


def count_up(n):
    """Return the numbers from 1 to n."""
    return list(range(1, n + 1))


def pair_up(left, right):
    """Return pairs of left and right items."""
    return list(zip(left, right, strict=True))


def swap_pair(a, b):
    """Return b first, then a."""
    return b, a


def first_or(items, default):
    """Return the first item, or the default if empty."""
    return items[0] if items else default
