"""Measures of plain figures."""


def rectangle_area(width, height):
    """Return width times height."""
    return width * height


def rectangle_perimeter(width, height):
    """Return twice the sum of width and height."""
    return 2 * (width + height)


def square_area(side):
    """Return the side squared."""
    return side**2


def square_perimeter(side):
    """Return four times the side."""
    return 4 * side


def triangle_area(base, height):
    """Return half of base times height."""
    return base * height / 2


def triangle_perimeter(a, b, c):
    """Return the sum of the three sides."""
    return a + b + c


def cube_volume(side):
    """Return the side cubed."""
    return side**3


def cube_surface(side):
    """Return six times the side squared."""
    return 6 * side**2


def box_volume(length, width, height):
    """Return the product of the three sides."""
    return length * width * height


def radius(diameter):
    """Return half of the diameter."""
    return diameter / 2


def third_angle(a, b):
    """Return 180 minus the two given angles."""
    return 180 - a - b


def complement(angle):
    """Return 90 minus the angle."""
    return 90 - angle


def is_acute(angle):
    """Return whether the angle is below 90."""
    return angle < 90


def is_obtuse(angle):
    """Return whether the angle is between 90 and 180."""
    return 90 < angle < 180


def is_right_angle(angle):
    """Return whether the angle equals 90."""
    return angle == 90


def is_square(width, height):
    """Return whether width equals height."""
    return width == height


def is_landscape(width, height):
    """Return whether width is greater than height."""
    return width > height


def is_equilateral(a, b, c):
    """Return whether all three sides are equal."""
    return a == b and b == c


def longest_side(a, b, c):
    """Return the largest of the three sides."""
    return max(a, b, c)


def inner_square(width, height):
    """Return the smaller side, squared."""
    return min(width, height) ** 2


def aspect_ratio(width, height):
    """Return width divided by height."""
    return width / height


def angle_sum(sides):
    """Return the sum of a polygon's angles."""
    return (sides - 2) * 180


def wrap_angle(angle):
    """Return the angle modulo 360."""
    return angle % 360


def midpoint(a, b):
    """Return the point halfway between a and b."""
    return (a + b) / 2


def distance(a, b):
    """Return the absolute difference of a and b."""
    return abs(a - b)


def mirror(x, y):
    """Return the point with x negated."""
    return -x, y


def is_origin(x, y):
    """Return whether both x and y are zero."""
    return x == 0 and y == 0
