from math import comb

import pytest

from huerto.designer.pay import REFUSED, earned, regret_of
from huerto.types import Call, Episode, Message, Score, Turn


def played(success, *calls, hint="", request="Go."):
    said = [Message("user", f"{request}\n{hint}")]
    for call in calls:
        said += [Message("assistant", "", (call,), Turn("", (call,))), Message("tool", "ok", (call,))]
    return Episode("id", "group", "harness", tuple(said), score=Score(success))


def act(text):
    return Call("act", {"action": text})


def edit(old, new):
    return Call("edit", {"path": "a.py", "old": old, "new": new})


@pytest.mark.parametrize("plays", [4, 8])
@pytest.mark.parametrize("chance", [0.1, 0.25, 1 / 3, 0.5, 0.57, 0.9])
def test_luck_earns_nothing_on_average_though_the_hint_teaches_to_guess_well(plays, chance):
    for rate in (chance * share for share in (0, 0.3, 0.7, 0.9, 1)):
        mean = 0
        for wins in range(plays + 1):
            regret = (chance - wins / plays) * (chance < wins / plays)
            mean += (
                comb(plays, wins)
                * rate**wins
                * (1 - rate) ** (plays - wins)
                * earned(wins, plays, chance, regret)
            )
        assert mean < 1e-3


def test_the_band_pays_most_and_a_refusal_costs_more_than_a_useless_program():
    pay = [earned(wins, 8, 0, 0) for wins in range(9)]
    assert pay[4] == 0.6 == max(pay) and 0 > pay[0] == pay[8] > REFUSED
    assert earned(0, 8, 0, 0) <= earned(0, 8, 0.3, 0) < earned(3, 8, 0.3, 0)  # being unwinnable is no refuge
    assert earned(4, 8, 0, 0.25) - pay[4] == pytest.approx(pay[4] - earned(4, 8, 0, -0.25))
    assert earned(4, 8, 0.3, 0) < pay[4]


@pytest.mark.parametrize(
    ("hint", "calls", "gain"),
    [
        ("Halve the range.", [act("4"), act("6")], 1),
        ("It is 6.", [act("4"), act("6")], 0),
        ("It is 66.", [act("6")], 1),
        ("Say XYZZY first.", [act("xyzzy"), act("6")], 0),
        ("Go first.", [act("go"), act("6")], 1),
        ("Look at the return.", [edit("return a - b", "return a + b"), Call("finish")], 1),
        ("Use + there.", [edit("return a - b", "return a + b"), Call("finish", {"summary": "done"})], 0),
        ("Drop the not.", [edit("if not a:", "if a:")], 0),
    ],
)
def test_a_hint_that_gives_the_answer_gains_nothing(hint, calls, gain):
    helped = played(True, *calls, hint=hint)
    assert regret_of([played(False)], [helped], hint) == gain
    assert regret_of([played(True)], [helped], hint) == 0


def test_regret_is_signed_and_leaves_out_a_pair_that_was_not_scored():
    assert regret_of([played(True), played(None)], [played(False), played(True)], "Think.") == -1
