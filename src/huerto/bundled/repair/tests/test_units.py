from units import (
    acceleration,
    cm_to_meters,
    cm_to_mm,
    extremes,
    fill_tank,
    from_kelvin,
    grams_to_kilos,
    has_fever,
    is_boiling,
    is_freezing,
    is_kilo,
    is_light,
    is_liquid,
    is_metric,
    is_stormy,
    kinetic_energy,
    km_per_hour,
    km_to_meters,
    limit_volume,
    one_decimal,
    pounds_to_ounces,
    to_fahrenheit,
    to_kelvin,
    total_inches,
    whole_bytes,
    with_unit,
    yards_to_feet,
)


def test_km_to_meters():
    assert km_to_meters(3) == 3000
    assert km_to_meters(1) == 1000


def test_cm_to_meters():
    assert cm_to_meters(150) == 1.5
    assert cm_to_meters(200) == 2


def test_cm_to_mm():
    assert cm_to_mm(3) == 30
    assert cm_to_mm(1) == 10


def test_grams_to_kilos():
    assert grams_to_kilos(500) == 0.5
    assert grams_to_kilos(2000) == 2


def test_yards_to_feet():
    assert yards_to_feet(2) == 6
    assert yards_to_feet(5) == 15


def test_total_inches():
    assert total_inches(2, 3) == 27
    assert total_inches(0, 5) == 5


def test_pounds_to_ounces():
    assert pounds_to_ounces(2) == 32
    assert pounds_to_ounces(1) == 16


def test_whole_bytes():
    assert whole_bytes(20) == 2
    assert whole_bytes(7) == 0
    assert whole_bytes(8) == 1


def test_to_kelvin():
    assert to_kelvin(10) == 283
    assert to_kelvin(0) == 273


def test_from_kelvin():
    assert from_kelvin(300) == 27
    assert from_kelvin(273) == 0


def test_to_fahrenheit():
    assert to_fahrenheit(100) == 212
    assert to_fahrenheit(0) == 32


def test_km_per_hour():
    assert km_per_hour(5, 20) == 15
    assert km_per_hour(3, 60) == 3


def test_acceleration():
    assert acceleration(2, 8, 4) == 1.5
    assert acceleration(1, 7, 2) == 3


def test_kinetic_energy():
    assert kinetic_energy(5, 3) == 22.5
    assert kinetic_energy(4, 1) == 2


def test_is_freezing():
    assert is_freezing(0) is True
    assert is_freezing(1) is False
    assert is_freezing(-1) is True


def test_is_boiling():
    assert is_boiling(100) is True
    assert is_boiling(99) is False
    assert is_boiling(101) is True


def test_has_fever():
    assert has_fever(38) is True
    assert has_fever(37) is False
    assert has_fever(36) is False


def test_is_liquid():
    assert is_liquid(1) is True
    assert is_liquid(0) is False
    assert is_liquid(100) is False


def test_is_light():
    assert is_light(5) is True
    assert is_light(6) is False
    assert is_light(4) is True


def test_is_metric():
    assert is_metric("kg") is True
    assert is_metric("lb") is False


def test_is_kilo():
    assert is_kilo("kg") is True
    assert is_kilo("g") is False


def test_with_unit():
    assert with_unit(5, "kg") == "5kg"
    assert with_unit(2, "m") == "2m"


def test_one_decimal():
    assert one_decimal(1.26) == 1.3
    assert one_decimal(2.04) == 2.0


def test_extremes():
    assert extremes([3, 1, 5]) == (1, 5)
    assert extremes([2]) == (2, 2)


def test_limit_volume():
    assert limit_volume(15) == 10
    assert limit_volume(4) == 4


def test_fill_tank():
    assert fill_tank(2, 3, 9) == 5
    assert fill_tank(7, 4, 9) == 9


def test_is_stormy():
    assert is_stormy(51, True) is True
    assert is_stormy(50, True) is False
    assert is_stormy(60, False) is False
