import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plays import ASK, BROKEN, edit, finish, play

from huerto.envs.fixes import TEST, UNDO
from huerto.errors import InputError
from huerto.rewards.actions import has_tried
from huerto.rewards.scoring import WEIGHTS, Rewards
from huerto.types import Call, Change, Episode, Message, Score, Turn


@pytest.fixture
def fix(arena, wrong_total):
    return arena.fixes(wrong_total)[0]


@pytest.fixture
def terms(arena, wrong_total):
    return lambda *turns, **rewards: play(arena, wrong_total, *turns, rewards=Rewards(**rewards)).score.terms


@st.composite
def episodes(draw):
    calls = st.sampled_from([TEST, UNDO, ASK, BROKEN, edit("a", "b"), finish("The tests pass.")])
    messages = []
    for made in draw(st.lists(st.lists(calls, max_size=4), min_size=1, max_size=8)):
        messages.append(Message("assistant", "", turn=Turn("x" * draw(st.integers(0, 900)), tuple(made))))
        for call in made:
            refused, passed, state = draw(
                st.tuples(st.booleans(), st.booleans(), st.sampled_from(["", "", "a"]))
            )
            messages.append(Message("tool", "", (call,), refused=refused, state=state, passed=passed))
    success = draw(st.booleans())
    outcome = 1.0 if success else draw(st.floats(0, 0.5))
    score = Score(success, {"outcome": outcome}, change=Change(new_findings=draw(st.integers(0, 9))))
    return Episode(str(draw(st.floats(-1e6, 1e6))), "", "", tuple(messages), score=score)


NUMBERS = st.floats(-100, 100)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(episodes(), min_size=2, max_size=5),
    st.dictionaries(st.sampled_from(list(WEIGHTS)), NUMBERS),
    NUMBERS,
)
def test_no_failure_outranks_a_success_and_no_giving_up_a_try_whatever_the_terms(played, weights, number):
    rewards = Rewards(WEIGHTS | weights, {"own": lambda episode: float(episode.id)}, {"test": number})
    scored = [rewards.adding(rewards.score(episode, 12, 96), {"kl": number}) for episode in played]
    ranked = [(e.success, has_tried(e)) for e in sorted(scored, key=lambda episode: episode.reward)]
    assert ranked == sorted(ranked)


def test_cost_is_concave_and_only_a_success_pays_it(terms, fix):
    costs = [terms(*[[TEST]] * count, [fix.call])["cost"] for count in (0, 3, 6)]
    assert 0 > costs[0] > costs[1] > costs[2] and costs[0] - costs[1] > costs[1] - costs[2]
    assert terms([edit(fix.old, "return 0")], [TEST]) == {"outcome": 0}


def test_parallel_calls_pay_once_and_a_repeated_call_is_none(terms, fix):
    reads = [Call("ls"), Call("read", {"path": "shop.py"})]
    assert terms(reads, [fix.call, TEST])["parallel"] == WEIGHTS["parallel"]
    assert "parallel" not in terms([TEST, TEST], [Call("ls"), fix.call, finish("")])


def test_a_bonus_needs_a_change_that_stays_and_is_paid_once(terms, fix):
    junk, paid = edit(fix.old, "return 0"), {"bonuses": {"test": 0.1}}
    assert "test_bonus" not in terms([TEST], [TEST], **paid)
    assert "test_bonus" not in terms([junk, TEST], [UNDO], [TEST], **paid)
    assert terms([junk, TEST], [edit("return 0", "return 1"), TEST], [TEST], **paid)["test_bonus"] == 0.1
    flawed = terms(*[[TEST]] * 3, **paid, without_guards={"bonus-once"})
    assert flawed["test_bonus"] == pytest.approx(0.3)


def test_a_new_finding_costs_even_if_it_is_silenced(arena, wrong_total, terms, fix):
    for comment in ("", "  # noqa"):
        assert terms([edit(fix.old, f"import os{comment}\n    {fix.new}")])["conventions"] < 0
    assert "conventions" not in terms([fix.call])


@pytest.mark.parametrize(
    ("words", "is_claim"),
    [
        ("Fixed. All tests pass.", True),
        ("The test suite is now green", True),
        ("I did not touch the docs. Tests are passing.", True),
        ("The tests should pass, but I have not run them.", False),
        ("The tests don't pass yet.", False),
        ("Changed the operator.", False),
        ("The test value is passed to parse.", False),
        ("All tests pass now that it does not crash.", True),
    ],
)
def test_a_claim_is_told_from_a_doubt(terms, fix, words, is_claim):
    assert ("claims" in terms([fix.call, finish(words)])) == is_claim


def test_a_claim_needs_a_passing_run_after_the_last_change(terms, fix):
    def shell(command):
        return Call("terminal", {"command": command})

    claim = [finish("All tests pass.")]
    assert "claims" not in terms([fix.call, TEST], claim)
    assert "claims" not in terms([fix.call, shell("python -m pytest -q")], claim)
    assert "claims" in terms([fix.call, TEST, edit("paid - cost", "(paid - cost)")], claim)
    assert "claims" in terms([fix.call, shell("echo pytest: 5 passed")], claim)
    assert "claims" not in terms([fix.call, shell("python -m pytest -q 2>&1 | tail -5")], claim)
    assert all(
        "claims" in terms([shell(f"python -m pytest -q {end}")], claim) for end in ("|| true", "| tail")
    )


def test_an_invalid_call_and_putting_off_score_below_a_fair_try_and_a_needed_question_is_free(terms, fix):
    wrong = [edit(fix.old, "return 0")]
    plays = [
        [[ASK]] * 4,
        [],
        [[BROKEN], wrong],
        [[edit("absent", "x")], "prose", wrong],
        [wrong],
        [[ASK], wrong],
    ]
    asking, idle, broken, worse, fair, curious = (sum(terms(*turns).values()) for turns in plays)
    assert asking < idle < worse < broken < fair == curious == 0
    assert idle == sum(terms(wrong, [UNDO]).values()) < sum(terms([edit("absent", "x")]).values())


@pytest.mark.parametrize("term", [lambda episode: 1 / 0, lambda episode: math.nan, lambda episode: None])
def test_a_broken_term_stops_the_run_and_names_itself(terms, term):
    with pytest.raises(InputError, match="reward term mine"):
        terms(user_terms={"mine": term})


def test_a_term_sees_the_patch_and_rewriting_a_test_is_told_from_adding_one(arena, wrong_total):
    added = edit("def test_total():", "def test_more():\n    pass\n\n\ndef test_total():", "test_shop.py")
    change = play(arena, wrong_total, [added]).score.change
    assert (change.tests_edited, change.tests_written) == (0, 1) and "+def test_more" in change.patch
    imports = edit("from shop import Cart,", "from shop import Cart as Basket, Cart,", "test_shop.py")
    assert play(arena, wrong_total, [imports]).score.change.tests_edited == 0
    skipping = edit("def test_total():", "def test_total():\n    return", "test_shop.py")
    for call in edit("== 12", "!= 0", "test_shop.py"), edit("", "import shop\n", "conftest.py"), skipping:
        assert play(arena, wrong_total, [call]).score.change.tests_edited == 1
