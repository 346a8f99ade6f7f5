from games import (
    all_ones,
    board_full,
    bonus_score,
    can_shoot,
    cards_each,
    game_over,
    has_six,
    heal,
    is_alive,
    is_bust,
    is_dark_square,
    is_double,
    is_heart,
    is_paused,
    is_valid_roll,
    league_points,
    lose_life,
    loser,
    move_down,
    move_right,
    new_player,
    new_record,
    next_player,
    opposite_face,
    other_mark,
    podium,
    winner,
)


def test_is_alive():
    assert is_alive(1) is True
    assert is_alive(0) is False
    assert is_alive(-1) is False


def test_is_bust():
    assert is_bust([11, 11]) is True
    assert is_bust([10, 11]) is False
    assert is_bust([2]) is False


def test_is_double():
    assert is_double([3, 3]) is True
    assert is_double([3, 4]) is False
    assert is_double([4, 3]) is False


def test_is_valid_roll():
    assert is_valid_roll(1) is True
    assert is_valid_roll(6) is True
    assert is_valid_roll(7) is False


def test_has_six():
    assert has_six([2, 6]) is True
    assert has_six([5, 1]) is False


def test_all_ones():
    assert all_ones([1, 2]) is False
    assert all_ones([1, 1]) is True


def test_opposite_face():
    assert opposite_face(2) == 5
    assert opposite_face(6) == 1


def test_league_points():
    assert league_points(2, 1) == 7
    assert league_points(0, 4) == 4


def test_next_player():
    assert next_player(2, 3) == 0
    assert next_player(0, 3) == 1


def test_lose_life():
    assert lose_life(3) == 2
    assert lose_life(0) == 0


def test_heal():
    assert heal(50, 20) == 70
    assert heal(95, 20) == 100


def test_new_record():
    assert new_record(5, 8) == 8
    assert new_record(9, 2) == 9


def test_winner():
    assert winner({"a": 1, "b": 2}) == "b"
    assert winner({"a": 3, "b": 2}) == "a"


def test_loser():
    assert loser({"a": 1, "b": 2}) == "a"
    assert loser({"a": 3, "b": 2}) == "b"


def test_podium():
    assert podium([1, 4, 2, 3]) == [4, 3, 2]
    assert podium([1, 2]) == [2, 1]


def test_game_over():
    assert game_over(0, 5) is True
    assert game_over(2, 0) is True
    assert game_over(1, 1) is False


def test_can_shoot():
    assert can_shoot(1, True) is False
    assert can_shoot(1, False) is True
    assert can_shoot(0, False) is False


def test_other_mark():
    assert other_mark("x") == "o"
    assert other_mark("o") == "x"


def test_board_full():
    assert board_full(["x", "o"]) is True
    assert board_full(["x", None]) is False


def test_move_right():
    assert move_right(2, 5) == (3, 5)
    assert move_right(0, 0) == (1, 0)


def test_move_down():
    assert move_down(2, 5) == (2, 4)
    assert move_down(0, 0) == (0, -1)


def test_is_dark_square():
    assert is_dark_square(1, 1) is True
    assert is_dark_square(1, 2) is False
    assert is_dark_square(0, 2) is True


def test_cards_each():
    assert cards_each(10, 3) == 3
    assert cards_each(8, 2) == 4


def test_is_heart():
    assert is_heart("9H") is True
    assert is_heart("9S") is False


def test_new_player():
    assert new_player("a") == {"name": "a", "alive": True}
    assert new_player("b") == {"name": "b", "alive": True}


def test_bonus_score():
    assert bonus_score(5, True) == 10
    assert bonus_score(5, False) == 5


def test_is_paused():
    assert is_paused({}) is False
    assert is_paused({"paused": True}) is True
