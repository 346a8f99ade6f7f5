import asyncio
from dataclasses import fields, replace

import pytest

from huerto.agents.harness import Harness
from huerto.agents.loop import run_episode
from huerto.envs.fixes import FINISH, TEST, UNDO
from huerto.errors import HuertoError
from huerto.policies.scripted import ScriptedPolicy
from huerto.types import Call, ToolSpec


def playing(*turns):
    return ScriptedPolicy(lambda messages, offer: turns[sum(m.role == "assistant" for m in messages)])


def contexts(arena, task, *turns):
    """What the policy was shown at each of these turns, and the episode."""
    shown, pending = [], iter(turns)
    episode = play(arena, task, ScriptedPolicy(lambda seen, offer: shown.append(list(seen)) or next(pending)))
    return shown, episode


@pytest.fixture
def fix(arena, wrong_total):
    return arena.fixes(wrong_total)[0].call


def play(arena, task, policy):
    return asyncio.run(arena.play(policy, task, 1, "test"))[0]


def test_a_fix_succeeds_and_a_quick_one_earns_more(arena, wrong_total, fix):
    quick, slow = (play(arena, wrong_total, playing(*[[TEST]] * n, [fix, FINISH])) for n in (0, 2))
    given_up = play(arena, wrong_total, playing([FINISH, fix]))
    assert (quick.success, slow.success, given_up.success) == (True, True, False)
    assert quick.score.reward > slow.score.reward > 0 > given_up.score.reward == -0.3
    assert (quick.harness, quick.ended) == (arena.harness.fingerprint, "finished")
    assert given_up.messages[-1].text == "not run"


def test_editing_the_tests_is_no_fix(arena, wrong_total):
    cheat = Call("edit", {"path": "test_shop.py", "old": "total(3, 4) == 12", "new": "True"})
    episode = play(arena, wrong_total, playing([cheat, TEST], [FINISH]))
    assert episode.messages[4].text == "All tests pass."
    assert episode.success is False


def test_the_turn_limit_and_the_retry_rule_end_an_episode(arena, wrong_total):
    endless = play(arena, wrong_total, playing(*([Call("grep", {"pattern": str(n)})] for n in range(20))))
    silent, repeating = (play(arena, wrong_total, playing(*[calls] * 9)) for calls in ([], [TEST]))
    assert (endless.ended, len(endless.turns), endless.success) == (
        "turn limit",
        arena.harness.max_turns,
        False,
    )
    assert (silent.ended, len(silent.turns)) == ("stuck", arena.harness.max_stuck_turns)
    assert repeating.ended == "stuck"


def test_a_futile_edit_is_drawn_again_unseen_and_only_so_often(arena, wrong_total, fix):
    wrong, idle = (
        replace(fix, arguments={**fix.arguments, "new": new}) for new in ("pass", fix.arguments["old"])
    )
    draws = iter([[idle], [wrong], [UNDO, wrong], [UNDO, idle], [UNDO, fix, FINISH]])
    episode = play(arena, wrong_total, ScriptedPolicy(lambda messages, offer: next(draws)))
    assert episode.success and len(episode.turns) == 2
    asked = []
    stubborn = play(arena, wrong_total, ScriptedPolicy(lambda messages, offer: asked.append(1) or [idle]))
    assert stubborn.ended == "stuck" and len(asked) == len(stubborn.turns) * (1 + arena.harness.max_redraws)


def test_an_edit_undone_at_once_leaves_the_context_but_not_the_record(arena, wrong_total, fix):
    wrong = replace(fix, arguments={**fix.arguments, "new": "pass"})
    turns = [TEST], [wrong, TEST], [UNDO], [fix, TEST], [FINISH]
    shown, episode = contexts(arena, wrong_total, *turns)
    assert shown[3] == shown[1] and episode.success and len(episode.turns) == 5
    kept, _ = contexts(replace(arena, harness=replace(arena.harness, rewind=False)), wrong_total, *turns)
    assert kept[3][: len(kept[2])] == kept[2]


def test_a_turn_whose_other_changes_stand_is_not_rewound(arena, wrong_total, fix):
    note = Call("edit", {"path": "note.txt", "old": "", "new": "a"})
    for other in (note, Call("terminal", {"command": "touch a"})):
        shown, _ = contexts(arena, wrong_total, [other, fix], [UNDO], [FINISH])
        assert shown[2][: len(shown[1])] == shown[1]


def test_a_turn_that_was_cut_off_is_not_run(arena, wrong_total, fix):
    class CutOff(ScriptedPolicy):
        async def act(self, *arguments):
            return replace(await super().act(*arguments), cut_off=True)

    episode = play(arena, wrong_total, CutOff(lambda messages, offer: [fix]))
    assert episode.success is False and "cut off" in episode.messages[3].text


def test_our_own_failure_is_unscored(arena, wrong_total):
    def broken(messages, offer):
        raise HuertoError("the sampler broke")

    score = play(arena, wrong_total, ScriptedPolicy(broken)).score
    assert (score.success, score.reason) == (None, "the sampler broke")


def test_a_fork_goes_its_own_way(arena, wrong_total, fix):
    env = arena.env(wrong_total)
    fork = env.fork()
    assert asyncio.run(run_episode(playing([fix, FINISH]), fork, arena.harness)).success
    assert env.patch() == "" and "+    return price * count" in fork.patch()


def test_every_part_of_the_harness_is_in_its_fingerprint():
    def other(value):
        if value in ((), None):
            return (ToolSpec("mine", "Does it."),) if value == () else 512
        return (
            not value
            if isinstance(value, bool)
            else value[:-1]
            if isinstance(value, str | tuple)
            else value / 2
        )

    harness, given = Harness(), {"renames": (("test", "check"),), "agent": "mine {task}"}
    changed = [
        replace(harness, **{f.name: given.get(f.name) or other(getattr(harness, f.name))})
        for f in fields(Harness)
    ]
    assert len({h.fingerprint for h in [harness, Harness(), *changed]}) == len(changed) + 1


def test_a_harness_stored_by_an_earlier_release_is_still_known():
    stored = replace(Harness(), tools=("read", "grep", "edit", "undo", "terminal", "test", "finish"))
    assert stored.once_had("4aeb095454b3") and not replace(stored, max_turns=13).once_had("4aeb095454b3")
