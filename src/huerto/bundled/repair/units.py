"""Conversions and physical quantities."""


def km_to_meters(km):
    """Return the kilometers as meters."""
    return km * 1000


def cm_to_meters(cm):
    """Return the centimeters as meters."""
    return cm / 100


def cm_to_mm(cm):
    """Return the centimeters as millimeters."""
    return cm * 10


def grams_to_kilos(grams):
    """Return the grams as kilograms."""
    return grams / 1000


def yards_to_feet(yards):
    """Return three feet for each yard."""
    return yards * 3


def total_inches(feet, inches):
    """Return feet and inches as total inches."""
    return feet * 12 + inches


def pounds_to_ounces(pounds):
    """Return 16 ounces for each pound."""
    return pounds * 16


def whole_bytes(bits):
    """Return the whole bytes in the bits."""
    return bits // 8


def to_kelvin(celsius):
    """Return the temperature plus 273."""
    return celsius + 273


def from_kelvin(kelvin):
    """Return the temperature minus 273."""
    return kelvin - 273


def to_fahrenheit(celsius):
    """Return the Celsius temperature in Fahrenheit."""
    return celsius * 9 / 5 + 32


def km_per_hour(km, minutes):
    """Return the speed in kilometers per hour."""
    return km / minutes * 60


def acceleration(start, end, time):
    """Return the change in speed divided by time."""
    return (end - start) / time


def kinetic_energy(mass, speed):
    """Return half of mass times speed squared."""
    return mass * speed**2 / 2


def is_freezing(celsius):
    """Return whether the temperature is zero or below."""
    return celsius <= 0


def is_boiling(celsius):
    """Return whether the temperature is at least 100."""
    return celsius >= 100


def has_fever(celsius):
    """Return whether the temperature is above 37."""
    return celsius > 37


def is_liquid(celsius):
    """Return whether it is between 0 and 100."""
    return 0 < celsius < 100


def is_light(kilos):
    """Return whether the weight is at most 5."""
    return kilos <= 5


def is_metric(unit):
    """Return whether the unit is m, kg or l."""
    return unit in ("m", "kg", "l")


def is_kilo(unit):
    """Return whether the unit starts with k."""
    return unit.startswith("k")


def with_unit(value, unit):
    """Return the value followed by the unit."""
    return str(value) + unit


def one_decimal(value):
    """Return the value rounded to one decimal."""
    return round(value, 1)


def extremes(readings):
    """Return the lowest and the highest reading."""
    return min(readings), max(readings)


def limit_volume(volume):
    """Return the volume, but at most 10."""
    return min(volume, 10)


def fill_tank(level, added, size):
    """Return level plus added, at most the size."""
    return min(level + added, size)


def is_stormy(wind, rain):
    """Return whether it rains with wind above 50."""
    return rain and wind > 50
