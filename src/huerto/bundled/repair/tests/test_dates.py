from dates import (
    clock_parts,
    days_inclusive,
    days_to_hours,
    decade,
    hours_left,
    is_december,
    is_evening,
    is_morning,
    is_night,
    is_overdue,
    is_pm,
    is_weekend,
    is_workday,
    latest,
    months_old,
    new_alarm,
    next_hour,
    next_month,
    next_year,
    on_time,
    previous_day,
    spare_days,
    to_minutes,
    weeks_to_days,
    whole_hours,
    year_length,
    year_of,
)


def test_to_minutes():
    assert to_minutes(2, 5) == 125
    assert to_minutes(0, 7) == 7


def test_whole_hours():
    assert whole_hours(150) == 2
    assert whole_hours(59) == 0
    assert whole_hours(60) == 1


def test_days_to_hours():
    assert days_to_hours(2) == 48
    assert days_to_hours(1) == 24


def test_weeks_to_days():
    assert weeks_to_days(3) == 21
    assert weeks_to_days(1) == 7


def test_spare_days():
    assert spare_days(10) == 3
    assert spare_days(7) == 0


def test_next_year():
    assert next_year(2000) == 2001
    assert next_year(9) == 10


def test_previous_day():
    assert previous_day(5) == 4
    assert previous_day(2) == 1


def test_next_hour():
    assert next_hour(23) == 0
    assert next_hour(5) == 6


def test_next_month():
    assert next_month(12) == 1
    assert next_month(11) == 12
    assert next_month(3) == 4


def test_months_old():
    assert months_old(1990, 1992) == 24
    assert months_old(5, 5) == 0


def test_days_inclusive():
    assert days_inclusive(3, 7) == 5
    assert days_inclusive(4, 4) == 1


def test_hours_left():
    assert hours_left(20) == 4
    assert hours_left(0) == 24


def test_decade():
    assert decade(1987) == 1980
    assert decade(2000) == 2000


def test_is_morning():
    assert is_morning(11) is True
    assert is_morning(12) is False
    assert is_morning(13) is False


def test_is_evening():
    assert is_evening(18) is True
    assert is_evening(17) is False
    assert is_evening(19) is True


def test_is_night():
    assert is_night(5) is True
    assert is_night(22) is True
    assert is_night(6) is False


def test_is_weekend():
    assert is_weekend("sat") is True
    assert is_weekend("sun") is True
    assert is_weekend("mon") is False


def test_is_workday():
    assert is_workday("mon") is True
    assert is_workday("sun") is False


def test_is_december():
    assert is_december(12) is True
    assert is_december(11) is False
    assert is_december(13) is False


def test_is_overdue():
    assert is_overdue(5, 4, True) is False
    assert is_overdue(5, 4, False) is True
    assert is_overdue(4, 4, False) is False


def test_on_time():
    assert on_time(15, 10) is True
    assert on_time(16, 10) is False
    assert on_time(9, 10) is True


def test_year_length():
    assert year_length(True) == 366
    assert year_length(False) == 365


def test_latest():
    assert latest([3, 9, 5]) == 9
    assert latest([2, 1]) == 2


def test_year_of():
    assert year_of("2020-05") == 2020
    assert year_of("19991231") == 1999


def test_is_pm():
    assert is_pm("3pm") is True
    assert is_pm("3am") is False


def test_clock_parts():
    assert clock_parts(125) == (2, 5)
    assert clock_parts(59) == (0, 59)


def test_new_alarm():
    assert new_alarm(7) == {"hour": 7, "on": True}
    assert new_alarm(0) == {"hour": 0, "on": True}
