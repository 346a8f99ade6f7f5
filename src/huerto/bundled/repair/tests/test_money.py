from money import (
    after_coupon,
    all_paid,
    can_afford,
    capped_fee,
    cheapest,
    coins_value,
    deposit,
    has_debt,
    has_discount,
    is_free,
    is_overdrawn,
    loose_cents,
    member_price,
    new_bill,
    order_total,
    overtime,
    price_range,
    priciest_first,
    profit,
    shared_bill,
    ships_free,
    tax,
    to_cents,
    whole_dollars,
    withdraw,
    within_budget,
    yearly_pay,
)


def test_profit():
    assert profit(10, 3) == 7
    assert profit(2, 5) == -3


def test_deposit():
    assert deposit(10, 5) == 15
    assert deposit(0, 3) == 3


def test_withdraw():
    assert withdraw(20, 5, 2) == 13
    assert withdraw(9, 8, 1) == 0


def test_order_total():
    assert order_total(3, 4, 5) == 17
    assert order_total(2, 1, 0) == 2


def test_to_cents():
    assert to_cents(3) == 300
    assert to_cents(1) == 100


def test_whole_dollars():
    assert whole_dollars(250) == 2
    assert whole_dollars(99) == 0
    assert whole_dollars(100) == 1


def test_loose_cents():
    assert loose_cents(250) == 50
    assert loose_cents(100) == 0


def test_tax():
    assert tax(50, 5) == 2.5
    assert tax(200, 10) == 20


def test_yearly_pay():
    assert yearly_pay(10) == 120
    assert yearly_pay(2) == 24


def test_can_afford():
    assert can_afford(5, 5) is True
    assert can_afford(4, 5) is False
    assert can_afford(6, 5) is True


def test_is_overdrawn():
    assert is_overdrawn(-1) is True
    assert is_overdrawn(0) is False
    assert is_overdrawn(1) is False


def test_is_free():
    assert is_free(0) is True
    assert is_free(1) is False
    assert is_free(-1) is False


def test_ships_free():
    assert ships_free(50) is True
    assert ships_free(49) is False
    assert ships_free(51) is True


def test_within_budget():
    assert within_budget([2, 3], 5) is True
    assert within_budget([2, 4], 5) is False
    assert within_budget([1], 5) is True


def test_cheapest():
    assert cheapest([4, 2, 7]) == 2
    assert cheapest([5, 9]) == 5


def test_price_range():
    assert price_range([4, 2, 7]) == 5
    assert price_range([3]) == 0


def test_capped_fee():
    assert capped_fee(9, 5) == 5
    assert capped_fee(3, 5) == 3


def test_after_coupon():
    assert after_coupon(9, 4) == 5
    assert after_coupon(3, 5) == 0


def test_overtime():
    assert overtime(45) == 5
    assert overtime(30) == 0


def test_shared_bill():
    assert shared_bill(8, 2, 4) == 2.5
    assert shared_bill(5, 1, 2) == 3


def test_coins_value():
    assert coins_value(2, 3) == 35
    assert coins_value(1, 0) == 10


def test_all_paid():
    assert all_paid([True, False]) is False
    assert all_paid([True, True]) is True


def test_has_debt():
    assert has_debt([3, -1]) is True
    assert has_debt([0, 2]) is False


def test_member_price():
    assert member_price(9, 7, True) == 7
    assert member_price(9, 7, False) == 9


def test_new_bill():
    assert new_bill(5) == {"amount": 5, "paid": False}
    assert new_bill(0) == {"amount": 0, "paid": False}


def test_priciest_first():
    assert priciest_first([2, 5, 3]) == [5, 3, 2]
    assert priciest_first([1, 2]) == [2, 1]


def test_has_discount():
    assert has_discount(True, 20) is True
    assert has_discount(False, 71) is True
    assert has_discount(False, 70) is False
