from people import (
    activate,
    all_passed,
    any_perfect,
    can_edit,
    can_post,
    clean_name,
    drop_lowest,
    enters_free,
    initials,
    is_absent,
    is_admin,
    is_child,
    is_doctor,
    is_long_enough,
    is_pin,
    is_senior,
    is_signed_in,
    is_teen,
    is_verified,
    last_name_first,
    log_out,
    needs_help,
    place_in_line,
    same_age,
    seats_left,
    uninvited,
    wants_news,
)


def test_is_teen():
    assert is_teen(13) is True
    assert is_teen(19) is True
    assert is_teen(20) is False


def test_is_child():
    assert is_child(12) is True
    assert is_child(13) is False
    assert is_child(14) is False


def test_is_senior():
    assert is_senior(65) is True
    assert is_senior(64) is False
    assert is_senior(66) is True


def test_same_age():
    assert same_age({"age": 3}, {"age": 3}) is True
    assert same_age({"age": 3}, {"age": 4}) is False
    assert same_age({"age": 4}, {"age": 3}) is False


def test_is_admin():
    assert is_admin({"role": "admin"}) is True
    assert is_admin({"role": "guest"}) is False


def test_is_signed_in():
    assert is_signed_in("ann") is True
    assert is_signed_in("guest") is False
    assert is_signed_in("tom") is True


def test_is_absent():
    assert is_absent({"present": False}) is True
    assert is_absent({"present": True}) is False


def test_can_edit():
    assert can_edit("a", "a", False) is True
    assert can_edit("a", "b", True) is True
    assert can_edit("a", "b", False) is False


def test_can_post():
    assert can_post("a", ["a"]) is False
    assert can_post("a", []) is True
    assert can_post("", []) is False


def test_enters_free():
    assert enters_free(4, False) is True
    assert enters_free(5, False) is False
    assert enters_free(9, True) is True


def test_needs_help():
    assert needs_help(49, False) is True
    assert needs_help(50, False) is False
    assert needs_help(90, True) is True


def test_activate():
    assert activate({}) == {"active": True}
    assert activate({"active": False}) == {"active": True}


def test_log_out():
    assert log_out({"online": True}) == {"online": False}
    assert log_out({}) == {"online": False}


def test_is_verified():
    assert is_verified({}) is False
    assert is_verified({"verified": True}) is True


def test_wants_news():
    assert wants_news({}) is True
    assert wants_news({"news": False}) is False


def test_is_doctor():
    assert is_doctor("Dr Lee") is True
    assert is_doctor("Ann") is False


def test_clean_name():
    assert clean_name(" Ann ") == "ann"
    assert clean_name("BO") == "bo"


def test_initials():
    assert initials("Ann", "Lee") == "AL"
    assert initials("Bo", "Yu") == "BY"


def test_last_name_first():
    assert last_name_first("Ann", "Lee") == "Lee, Ann"
    assert last_name_first("A", "B") == "B, A"


def test_is_long_enough():
    assert is_long_enough("12345678") is True
    assert is_long_enough("1234567") is False
    assert is_long_enough("123456789") is True


def test_is_pin():
    assert is_pin("123") is False
    assert is_pin("1234") is True
    assert is_pin("abcd") is False


def test_all_passed():
    assert all_passed([60, 59]) is False
    assert all_passed([60, 70]) is True


def test_any_perfect():
    assert any_perfect([90, 100]) is True
    assert any_perfect([90, 99]) is False


def test_drop_lowest():
    assert drop_lowest([5, 2, 7]) == 12
    assert drop_lowest([4]) == 0


def test_seats_left():
    assert seats_left(5, ["a", "b"]) == 3
    assert seats_left(1, []) == 1


def test_place_in_line():
    assert place_in_line(["a", "b"], "b") == 2
    assert place_in_line(["a"], "a") == 1


def test_uninvited():
    assert uninvited(["a", "b"], ["a"]) == ["b"]
    assert uninvited([], ["a"]) == []
