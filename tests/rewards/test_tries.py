from dataclasses import replace

import pytest

from huerto.rewards.tries import advantages
from huerto.types import Call, Episode, Message, Score, Turn


def played(id, success, *turns):
    """A turn is a list of calls: a tool's name, or the new text of an edit. "!" is a refused edit."""
    messages = []
    for words in turns:
        calls = [Call(w) if w in ("test", "undo", "finish") else Call("edit", {"new": w}) for w in words]
        messages.append(Message("assistant", "", turn=Turn("", tuple(calls))))
        for word, call in zip(words, calls, strict=True):
            messages.append(Message("tool", "", (call,), refused=word == "!"))
    return Episode(id, "", "", tuple(messages), score=Score(success, {"outcome": float(success)}))


def test_a_wrong_try_is_not_reinforced_by_the_right_one_after_it():
    gains = advantages(
        [
            played("late", True, ["test"], ["a"], ["undo", "b"]),
            played("never", False, ["test"], ["a"], ["undo", "c"]),
        ]
    )
    assert gains == {"late": [0.5, -0.25, 0.75], "never": [-0.5, -0.25, -0.25]}


def test_every_edit_of_a_fix_in_several_turns_is_credited():
    gains = advantages([played("won", True, ["a"], ["b"]), played("lost", False, ["a"], ["c"])])
    assert gains == {"won": [0.5, 0.5], "lost": [-0.5, -0.5]}


def test_a_refused_or_repeated_try_is_worse_than_a_fresh_one():
    [gains] = advantages([played("lost", False, ["a"], ["undo", "a"], ["!"], ["undo", "b"])]).values()
    assert gains == pytest.approx([0.125, -0.125, -0.125, 0.125])


def test_the_only_try_of_a_group_keeps_its_episodes_advantage():
    gains = advantages([played("won", True, ["a"]), played("gave up", False, ["finish"])])
    assert gains == {"won": [0.5], "gave up": [-0.5]}


def test_an_undo_is_not_blamed_and_a_try_after_a_rewind_is_only_ever_raised():
    def rewound(episode):
        same = [replace(m, turn=replace(m.turn, context=(1,))) if m.turn else m for m in episode.messages]
        return replace(episode, messages=tuple(same))

    late, never = (played(id, id == "late", ["a"], ["undo"], ["b"]) for id in ("late", "never"))
    gains = advantages([rewound(e) for e in (played("quick", True, ["b"]), late, never)])
    assert gains["quick"] == pytest.approx([2 / 3])
    assert gains["late"] == pytest.approx([-1 / 3, 0, 2 / 3])
    assert gains["never"] == pytest.approx([-1 / 3, 0, 0])


def test_equal_episodes_have_no_advantage():
    assert advantages([played(id, True, ["test"], ["a"]) for id in "xy"]) == {"x": [0, 0], "y": [0, 0]}
