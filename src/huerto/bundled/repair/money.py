"""Prices, wages and accounts."""


def profit(income, cost):
    """Return income minus cost."""
    return income - cost


def deposit(balance, amount):
    """Return the balance plus the amount."""
    return balance + amount


def withdraw(balance, amount, fee):
    """Return the balance minus amount and fee."""
    return balance - amount - fee


def order_total(price, count, shipping):
    """Return price times count, plus shipping."""
    return price * count + shipping


def to_cents(dollars):
    """Return the dollars as cents."""
    return dollars * 100


def whole_dollars(cents):
    """Return the whole dollars in the cents."""
    return cents // 100


def loose_cents(cents):
    """Return the cents left after whole dollars."""
    return cents % 100


def tax(price, percent):
    """Return the given percent of the price."""
    return price * percent / 100


def yearly_pay(monthly):
    """Return twelve months of pay."""
    return monthly * 12


def can_afford(cash, price):
    """Return whether cash is at least the price."""
    return cash >= price


def is_overdrawn(balance):
    """Return whether the balance is below zero."""
    return balance < 0


def is_free(price):
    """Return whether the price is zero."""
    return price == 0


def ships_free(total):
    """Return whether the total is at least 50."""
    return total >= 50


def within_budget(costs, budget):
    """Return whether total costs are at most the budget."""
    return sum(costs) <= budget


def cheapest(prices):
    """Return the lowest price."""
    return min(prices)


def price_range(prices):
    """Return the highest price minus the lowest."""
    return max(prices) - min(prices)


def capped_fee(fee, cap):
    """Return the fee, but at most the cap."""
    return min(fee, cap)


def after_coupon(price, coupon):
    """Return price minus coupon, never below zero."""
    return max(price - coupon, 0)


def overtime(hours):
    """Return the hours above 40, or zero."""
    return max(hours - 40, 0)


def shared_bill(bill, tip, people):
    """Return bill plus tip, divided among the people."""
    return (bill + tip) / people


def coins_value(dimes, nickels):
    """Return the value of the coins in cents."""
    return dimes * 10 + nickels * 5


def all_paid(bills):
    """Return whether every bill is paid."""
    return all(bills)


def has_debt(balances):
    """Return whether any balance is negative."""
    return any(b < 0 for b in balances)


def member_price(price, sale, member):
    """Return the sale price for members, else the price."""
    return sale if member else price


def new_bill(amount):
    """Return a bill that is not paid."""
    return {"amount": amount, "paid": False}


def priciest_first(prices):
    """Return the prices from highest to lowest."""
    return sorted(prices, reverse=True)


def has_discount(student, age):
    """Return whether a student or over 70."""
    return student or age > 70
