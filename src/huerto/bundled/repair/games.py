"""Scores, dice, cards and boards."""


def is_alive(health):
    """Return whether health is above zero."""
    return health > 0


def is_bust(hand):
    """Return whether the hand totals more than 21."""
    return sum(hand) > 21


def is_double(dice):
    """Return whether the two dice are equal."""
    return dice[0] == dice[1]


def is_valid_roll(roll):
    """Return whether the roll is from 1 to 6."""
    return 1 <= roll <= 6


def has_six(dice):
    """Return whether a six is among the dice."""
    return 6 in dice


def all_ones(dice):
    """Return whether every die shows one."""
    return all(die == 1 for die in dice)


def opposite_face(face):
    """Return seven minus the face."""
    return 7 - face


def league_points(wins, draws):
    """Return three points per win, one per draw."""
    return wins * 3 + draws


def next_player(player, count):
    """Return the next player, wrapping around to zero."""
    return (player + 1) % count


def lose_life(lives):
    """Return one life fewer, never below zero."""
    return max(lives - 1, 0)


def heal(health, amount):
    """Return health plus amount, at most 100."""
    return min(health + amount, 100)


def new_record(record, score):
    """Return the higher of record and score."""
    return max(record, score)


def winner(scores):
    """Return the name with the highest score."""
    return max(scores, key=scores.get)


def loser(scores):
    """Return the name with the lowest score."""
    return min(scores, key=scores.get)


def podium(scores):
    """Return the three highest scores, best first."""
    return sorted(scores, reverse=True)[:3]


def game_over(lives, time):
    """Return whether lives or time is zero."""
    return lives == 0 or time == 0


def can_shoot(ammo, jammed):
    """Return whether there is ammo and no jam."""
    return ammo > 0 and not jammed


def other_mark(mark):
    """Return o for x, and x for o."""
    return "o" if mark == "x" else "x"


def board_full(cells):
    """Return whether no cell is None."""
    return None not in cells


def move_right(x, y):
    """Return the position with x one higher."""
    return x + 1, y


def move_down(x, y):
    """Return the position with y one lower."""
    return x, y - 1


def is_dark_square(row, col):
    """Return whether row plus column is even."""
    return (row + col) % 2 == 0


def cards_each(cards, players):
    """Return the whole cards that each player gets."""
    return cards // players


def is_heart(card):
    """Return whether the card ends with H."""
    return card.endswith("H")


def new_player(name):
    """Return a player who is alive."""
    return {"name": name, "alive": True}


def bonus_score(score, bonus):
    """Return the score, doubled if there is a bonus."""
    return score * 2 if bonus else score


def is_paused(game):
    """Return the paused flag, False by default."""
    return game.get("paused", False)
