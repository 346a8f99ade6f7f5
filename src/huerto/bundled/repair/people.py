"""Users, pupils and their records."""


def is_teen(age):
    """Return whether the age is from 13 to 19."""
    return 13 <= age <= 19


def is_child(age):
    """Return whether the age is under 13."""
    return age < 13


def is_senior(age):
    """Return whether the age is at least 65."""
    return age >= 65


def same_age(a, b):
    """Return whether both people have the same age."""
    return a["age"] == b["age"]


def is_admin(user):
    """Return whether the user's role is admin."""
    return user["role"] == "admin"


def is_signed_in(name):
    """Return whether the name is not guest."""
    return name != "guest"


def is_absent(pupil):
    """Return whether the pupil is not present."""
    return not pupil["present"]


def can_edit(user, owner, admin):
    """Return whether the user is the owner or admin."""
    return user == owner or admin


def can_post(name, banned):
    """Return whether the name is set and not banned."""
    return name != "" and name not in banned


def enters_free(age, member):
    """Return whether a member or under five."""
    return member or age < 5


def needs_help(grade, asked):
    """Return whether they asked or scored under 50."""
    return asked or grade < 50


def activate(user):
    """Return the user with active set to True."""
    return {**user, "active": True}


def log_out(user):
    """Return the user with online set to False."""
    return {**user, "online": False}


def is_verified(user):
    """Return the verified flag, False by default."""
    return user.get("verified", False)


def wants_news(user):
    """Return the news flag, True by default."""
    return user.get("news", True)


def is_doctor(name):
    """Return whether the name starts with Dr."""
    return name.startswith("Dr")


def clean_name(name):
    """Return the name stripped and in lower case."""
    return name.strip().lower()


def initials(first, last):
    """Return the first letters of both names."""
    return first[0] + last[0]


def last_name_first(first, last):
    """Return the last name, a comma, the first."""
    return last + ", " + first


def is_long_enough(password):
    """Return whether it has at least eight characters."""
    return len(password) >= 8


def is_pin(text):
    """Return whether the text is four digits."""
    return len(text) == 4 and text.isdigit()


def all_passed(grades):
    """Return whether all grades are at least 60."""
    return all(grade >= 60 for grade in grades)


def any_perfect(grades):
    """Return whether any grade is 100."""
    return any(grade == 100 for grade in grades)


def drop_lowest(grades):
    """Return the total without the lowest grade."""
    return sum(grades) - min(grades)


def seats_left(seats, guests):
    """Return the seats minus the number of guests."""
    return seats - len(guests)


def place_in_line(line, name):
    """Return the name's place, counted from one."""
    return line.index(name) + 1


def uninvited(names, invited):
    """Return the names that are not invited."""
    return [name for name in names if name not in invited]
