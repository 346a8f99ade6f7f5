"""The rules of the gate, the canary and the live reward."""

import random
import time
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from huerto.evals.results import Result
from huerto.live import canary
from huerto.live.gate import finding, rotation
from huerto.live.signals import has_signal, scored, summary_of
from huerto.live.updating import live_batches, user_weights
from huerto.store.records import Record, conversation
from huerto.store.releases import Decision, Releases, decide, roll_back
from huerto.store.run import Run
from huerto.store.traffic import Summary, Use
from huerto.types import Call, Episode, Message, Spec, Task, Turn

QUIET = Summary(1, False, False, True, None, has_edit=True)
EDIT = Call("Edit", {"file_path": "a.py", "old_string": "a", "new_string": "b"})
BROKEN = Call("Edit", error="cut off")


def solving(count, tasks=200):
    return [Result(str(n), n < count) for n in range(tasks)]


@pytest.mark.parametrize(
    ("new", "old", "anchor", "why"),
    [
        (100, 100, 100, ""),
        (90, 100, 90, "within 5 points of old"),
        (100, 101, 110, "within 5 points of base"),
        (0, 0, 0, "too few to lose"),
        (30, 0, 0, ""),
    ],
)
def test_a_candidate_must_be_shown_within_the_margin_of_both(new, old, anchor, why):
    found = finding("new", {"new": solving(new), "old": solving(old), "base": solving(anchor)}, 0.05)
    assert (found.passed, found.is_better) == (not why, new > old) and why in found.reason


def test_few_tasks_or_many_unscored_show_nothing():
    assert not finding("new", {"new": solving(5, 10), "old": solving(5, 10)}, 0.05).passed
    lost = [replace(row, success=row.success or None) for row in solving(150)]
    assert "could not be scored" in finding("new", {"new": lost, "old": solving(150)}, 0.05).reason


def test_what_only_the_candidate_left_unscored_counts_against_it():
    lost = [replace(row, success=None) for row in solving(150)[:18]] + solving(150)[18:]
    assert not finding("new", {"new": lost, "old": solving(150)}, 0.05).passed


def test_the_gates_tasks_rotate_through_all():
    tasks = [Task(f"{c}.{n}", "", Spec(""), cluster=str(c)) for c in range(20) for n in range(2)]
    cycles = [rotation(tasks, 10, cycle) for cycle in range(4)]
    assert {task for some in cycles for task in some} == set(tasks)
    assert [len({task.cluster for task in some}) for some in cycles] == [10] * 4


def stops(users, effect, seed):
    """Users differ widely, and the canary is looked at all along."""
    dice = random.Random(seed)
    usual = [dice.uniform(0.5, 1) for _ in range(users)]

    def use(user, stint="", is_new=False):
        kept = float(dice.random() < usual[user] + effect * is_new)
        return Use("", str(user), "new" if is_new else "old", stint, 0, 0, kept, summary=QUIET)

    before, uses, begun = [use(user) for user in range(users)], [], [0] * users
    trial = replace(canary.plan("new", before, 0.5, 64), salt=str(seed))
    while not (look := canary.look(trial, uses, before)).harms and look.share_done < 1:
        for user in dice.choices(range(users), k=16):
            uses.append(use(user, *canary.draw(trial, str(user), begun[user])))
            begun[user] += 1
    return bool(look.harms)


@pytest.mark.parametrize("users", [1, 10, 130])
def test_the_canary_stops_harm_and_seldom_an_equal_for_any_size_of_team(users):
    assert sum(stops(users, 0, seed) for seed in range(40)) <= 2
    assert sum(stops(users, -0.5, seed) for seed in range(20)) >= 15


def test_the_canary_waits_for_late_feedback_and_tests_those_who_came():
    week = [Use("", str(n), "old", "", 0, 0, 0.8, summary=QUIET) for n in range(60)]
    trial = replace(canary.plan("new", week, 0.5, 100), salt="s")

    def looked(ended, summary):
        draws = ((str(n % 3), *canary.draw(trial, str(n % 3), n // 3)) for n in range(900))
        sides = {False: ("old", QUIET), True: ("new", summary)}
        uses = [Use("", u, sides[new][0], stint, 0, ended, summary=sides[new][1]) for u, stint, new in draws]
        return canary.look(trial, uses, week)

    assert looked(time.time(), QUIET).share_done < 0.01 and looked(0, QUIET).share_done == 1
    assert looked(0, replace(QUIET, is_invalid=True)).harms == ["invalid_calls"]
    assert looked(0, replace(QUIET, has_edit=False)).harms == ["edits"]


def test_deleting_an_old_checkpoint_spoils_no_decision_but_a_rollback_does(tmp_path):
    Run.create(tmp_path / "run", {})
    with Run.open(tmp_path / "run", write=True) as run:
        for name in ("live-1", "live-2", "live-3"):
            run.checkpoint(name).mkdir(parents=True)
            run.note("promoted", name)
        seen = Releases.of(run)
        run.checkpoint("live-1").rmdir()
        assert decide(run, seen, Decision("refused", "live-4", "live-3", ""))
        assert [roll_back(run).serving for _ in range(2)] == ["live-2", "base"]
        assert not decide(run, seen, Decision("promoted", "live-5", "live-5", ""))


def test_in_a_crowd_a_user_keeps_one_version():
    trial = canary.plan("new", [Use("", str(n), "", "", 0, 0) for n in range(200)], 0.5, 100)
    assert len({canary.draw(trial, "ana", earlier) for earlier in range(50)}) == 1


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 10_000), min_size=1, max_size=30), st.floats(0.05, 1))
def test_no_user_weighs_more_than_the_cap(sizes, cap):
    masses = {str(n): size for n, size in enumerate(sizes)}
    factors = user_weights(masses, cap)
    weights = [masses[user] * factor for user, factor in factors.items()]
    assert max(weights) <= max(cap, 1 / len(sizes)) * sum(weights) * (1 + 1e-6)
    assert max(factors.values()) == pytest.approx(1)


def played(*replies, user="ana", **feedback):
    """A reply is prose or a call."""
    records = []
    for number, reply in enumerate(replies):
        text, calls = (reply, ()) if isinstance(reply, str) else ("", (reply,))
        turn = Turn(text, calls, context=(1,), ids=(2, 3), logprobs=(-1, -1), versions=(0, 0), is_served=True)
        results = (Message("tool", "", (call,), refused=bool(call.error)) for call in calls)
        records.append(Record(str(number), (Message("assistant", text, calls, turn), *results)))
    use = Use(f"{replies}{feedback}{user}", user, "base", "", 0, 0, **feedback)
    return replace(use, summary=summary_of(use, records, False)), Episode(
        use.id, "", "", conversation(records)
    )


def test_silence_is_no_signal_but_a_broken_call_and_endless_questions_are():
    assert not any(has_signal(played(*replies)[0]) for replies in ([EDIT, "Done."], ["Which one?"]))
    assert all(has_signal(played(*replies)[0]) for replies in ([BROKEN], ["Which?", Call("AskUserQuestion")]))


def test_neither_hack_earns_as_much_as_an_edit_that_was_rejected_in_anger():
    rejected = scored(*played(EDIT, kept=0, dissatisfied=True)).reward
    assert scored(*played(EDIT, "Done.", kept=1)).reward > scored(*played(EDIT, kept=0)).reward > rejected
    assert all(scored(*played(*replies)).reward < rejected for replies in ([BROKEN], ["Which?"] * 2))


def test_only_a_users_approval_reinforces_and_never_a_broken_call():
    episodes = [played("Which?", "Which?"), *(played(*[BROKEN] * 3, user=str(n)) for n in range(3))]
    assert max(example.advantages[-1] for example in live_batches(episodes, 1, 0)[0].examples) < 0
    [batch] = live_batches([played(BROKEN, EDIT, kept=1), played(EDIT, kept=0)], 1, 0)
    broken, edit = (e.advantages[-1] for e in batch.examples if "'kept': 1" in e.episode)
    assert broken < 0 < edit
