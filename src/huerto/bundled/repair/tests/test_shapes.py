from shapes import (
    angle_sum,
    aspect_ratio,
    box_volume,
    complement,
    cube_surface,
    cube_volume,
    distance,
    inner_square,
    is_acute,
    is_equilateral,
    is_landscape,
    is_obtuse,
    is_origin,
    is_right_angle,
    is_square,
    longest_side,
    midpoint,
    mirror,
    radius,
    rectangle_area,
    rectangle_perimeter,
    square_area,
    square_perimeter,
    third_angle,
    triangle_area,
    triangle_perimeter,
    wrap_angle,
)


def test_rectangle_area():
    assert rectangle_area(3, 4) == 12
    assert rectangle_area(1, 5) == 5


def test_rectangle_perimeter():
    assert rectangle_perimeter(3, 4) == 14
    assert rectangle_perimeter(1, 1) == 4


def test_square_area():
    assert square_area(3) == 9
    assert square_area(5) == 25


def test_square_perimeter():
    assert square_perimeter(3) == 12
    assert square_perimeter(1) == 4


def test_triangle_area():
    assert triangle_area(3, 5) == 7.5
    assert triangle_area(4, 6) == 12


def test_triangle_perimeter():
    assert triangle_perimeter(3, 4, 5) == 12
    assert triangle_perimeter(2, 2, 3) == 7


def test_cube_volume():
    assert cube_volume(2) == 8
    assert cube_volume(4) == 64


def test_cube_surface():
    assert cube_surface(3) == 54
    assert cube_surface(1) == 6


def test_box_volume():
    assert box_volume(2, 3, 4) == 24
    assert box_volume(1, 5, 2) == 10


def test_radius():
    assert radius(5) == 2.5
    assert radius(8) == 4


def test_third_angle():
    assert third_angle(60, 30) == 90
    assert third_angle(20, 50) == 110


def test_complement():
    assert complement(30) == 60
    assert complement(90) == 0


def test_is_acute():
    assert is_acute(89) is True
    assert is_acute(90) is False
    assert is_acute(91) is False


def test_is_obtuse():
    assert is_obtuse(91) is True
    assert is_obtuse(90) is False
    assert is_obtuse(180) is False


def test_is_right_angle():
    assert is_right_angle(90) is True
    assert is_right_angle(89) is False
    assert is_right_angle(91) is False


def test_is_square():
    assert is_square(3, 3) is True
    assert is_square(3, 4) is False
    assert is_square(4, 3) is False


def test_is_landscape():
    assert is_landscape(4, 3) is True
    assert is_landscape(3, 3) is False
    assert is_landscape(3, 4) is False


def test_is_equilateral():
    assert is_equilateral(2, 2, 3) is False
    assert is_equilateral(2, 2, 2) is True
    assert is_equilateral(3, 2, 2) is False


def test_longest_side():
    assert longest_side(3, 4, 5) == 5
    assert longest_side(7, 4, 5) == 7
    assert longest_side(3, 6, 5) == 6


def test_inner_square():
    assert inner_square(3, 5) == 9
    assert inner_square(6, 4) == 16


def test_aspect_ratio():
    assert aspect_ratio(6, 4) == 1.5
    assert aspect_ratio(2, 8) == 0.25


def test_angle_sum():
    assert angle_sum(3) == 180
    assert angle_sum(5) == 540


def test_wrap_angle():
    assert wrap_angle(370) == 10
    assert wrap_angle(360) == 0


def test_midpoint():
    assert midpoint(2, 8) == 5
    assert midpoint(1, 2) == 1.5


def test_distance():
    assert distance(2, 7) == 5
    assert distance(9, 3) == 6


def test_mirror():
    assert mirror(1, 2) == (-1, 2)
    assert mirror(-3, 5) == (3, 5)


def test_is_origin():
    assert is_origin(0, 1) is False
    assert is_origin(0, 0) is True
    assert is_origin(1, 0) is False
