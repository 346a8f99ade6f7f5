"""Clocks and calendars."""


def to_minutes(hours, minutes):
    """Return hours and minutes as total minutes."""
    return hours * 60 + minutes


def whole_hours(minutes):
    """Return the whole hours in the minutes."""
    return minutes // 60


def days_to_hours(days):
    """Return the days as hours."""
    return days * 24


def weeks_to_days(weeks):
    """Return the weeks as days."""
    return weeks * 7


def spare_days(days):
    """Return the days left after whole weeks."""
    return days % 7


def next_year(year):
    """Return the year after this one."""
    return year + 1


def previous_day(day):
    """Return the day before this one."""
    return day - 1


def next_hour(hour):
    """Return the next hour on a 24 hour clock."""
    return (hour + 1) % 24


def next_month(month):
    """Return the next month, from 1 to 12."""
    return month % 12 + 1


def months_old(born, year):
    """Return the months from birth year to year."""
    return (year - born) * 12


def days_inclusive(start, end):
    """Return the days from start to end, counting both."""
    return end - start + 1


def hours_left(hour):
    """Return the hours left in the day."""
    return 24 - hour


def decade(year):
    """Return the first year of the decade."""
    return year // 10 * 10


def is_morning(hour):
    """Return whether the hour is before 12."""
    return hour < 12


def is_evening(hour):
    """Return whether the hour is 18 or later."""
    return hour >= 18


def is_night(hour):
    """Return whether it is before 6 or after 21."""
    return hour < 6 or hour > 21


def is_weekend(day):
    """Return whether the day is sat or sun."""
    return day == "sat" or day == "sun"


def is_workday(day):
    """Return whether the day is not sat or sun."""
    return day not in ("sat", "sun")


def is_december(month):
    """Return whether the month is number 12."""
    return month == 12


def is_overdue(today, due, done):
    """Return whether today is past due and not done."""
    return today > due and not done


def on_time(arrival, deadline):
    """Return whether arrival is at most five minutes late."""
    return arrival <= deadline + 5


def year_length(leap):
    """Return 366 for a leap year, else 365."""
    return 366 if leap else 365


def latest(dates):
    """Return the latest date."""
    return max(dates)


def year_of(date):
    """Return the first four characters as a number."""
    return int(date[:4])


def is_pm(time):
    """Return whether the time ends with pm."""
    return time.endswith("pm")


def clock_parts(seconds):
    """Return whole minutes and remaining seconds."""
    return divmod(seconds, 60)


def new_alarm(hour):
    """Return an alarm that is switched on."""
    return {"hour": hour, "on": True}
