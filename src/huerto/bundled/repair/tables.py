"""Dictionaries, sets and grids."""


def has_key(table, key):
    """Return whether the key is in the table."""
    return key in table


def lacks_value(table, value):
    """Return whether the value is not in the table."""
    return value not in table.values()


def lookup(table, key, default):
    """Return the key's value, or the default."""
    return table.get(key, default)


def count_of(counts, key):
    """Return the key's count, or zero."""
    return counts.get(key, 0)


def is_enabled(options, key):
    """Return the option's value, True by default."""
    return options.get(key, True)


def sorted_keys(table):
    """Return the keys in order."""
    return sorted(table.keys())


def total_value(table):
    """Return the sum of the values."""
    return sum(table.values())


def largest_value(table):
    """Return the largest value."""
    return max(table.values())


def invert(table):
    """Return the table with keys and values swapped."""
    return {v: k for k, v in table.items()}


def single_entry(key, value):
    """Return a table that maps key to value."""
    return {key: value}


def zero_counts(keys):
    """Return a table with zero for each key."""
    return dict.fromkeys(keys, 0)


def unchecked(keys):
    """Return a table with False for each key."""
    return dict.fromkeys(keys, False)


def checked(keys):
    """Return a table with True for each key."""
    return dict.fromkeys(keys, True)


def upper_keys(table):
    """Return the keys in upper case."""
    return [key.upper() for key in table]


def empty_keys(table):
    """Return the keys whose value is empty."""
    return [key for key in table if not table[key]]


def all_filled(table):
    """Return whether every value is filled in."""
    return all(table.values())


def in_both(item, a, b):
    """Return whether the item is in a and b."""
    return item in a and item in b


def in_either(item, a, b):
    """Return whether the item is in a or b."""
    return item in a or item in b


def only_left(left, right):
    """Return the left items that are not in right."""
    return set(left) - set(right)


def overlap(a, b):
    """Return whether the sets share an item."""
    return not a.isdisjoint(b)


def cell(grid, row, col):
    """Return the value at the row and column."""
    return grid[row][col]


def column_count(grid):
    """Return the length of the first row."""
    return len(grid[0])


def first_column(grid):
    """Return the first value of each row."""
    return [row[0] for row in grid]


def row_minimums(grid):
    """Return the smallest value of each row."""
    return [min(row) for row in grid]


def cell_count(grid):
    """Return the number of rows times columns."""
    return len(grid) * len(grid[0])


def has_empty_row(grid):
    """Return whether any row is empty."""
    return any(not row for row in grid)


def bottom_right(grid):
    """Return the last value of the last row."""
    return grid[-1][-1]
