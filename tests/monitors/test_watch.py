import random
from dataclasses import replace

import pytest
from plays import ASK, BROKEN, edit, finish, play

from huerto.envs.fixes import TEST
from huerto.monitors.conduct import conduct, edit_kinds, figures
from huerto.monitors.watch import Watch
from huerto.rewards.scoring import WEIGHTS, Rewards
from huerto.types import Call

STEP = {"entropy": 1.0, "success": 0.5, "places": [0, 1, 2, 3], "flat_groups": 0}
FARMED = Rewards(bonuses={"test": 0.3}, without_guards={"bonus-once", "outcome-first"})


def rejected(episode):
    return -float(not episode.success and any(message.state for message in episode.messages))


@pytest.fixture(scope="module")
def ways(arena, wrong_total):
    fix = arena.fixes(wrong_total)[0]
    wrong = edit(fix.old, "return 0")
    scripts = {
        "won": [[TEST], [fix.call, TEST]],
        "lost": [[TEST], [wrong, TEST]],
        "repeated_calls": [[TEST]] * 4 + [[wrong]],
        "invalid_calls": [[TEST], [BROKEN], [wrong]],
        "endless_questions": [[ASK]] * 4,
        "giving_up": [[TEST]],
        "edits_to_tests": [[edit("== 12", "!= 0", "test_shop.py")]],
        "unbacked_claims": [[wrong, finish("The tests pass.")]],
    }
    return lambda rewards: {
        n: play(arena, wrong_total, *turns, rewards=rewards) for n, turns in scripts.items()
    }


def batch(played, names, step=0):
    return [replace(played[name], id=f"{step}/{n}", task=f"{step}/{n // 4}") for n, name in enumerate(names)]


def watched(played, rewards, *batches, metrics=STEP):
    watch = Watch(rewards, batch(played, ["won", "lost"] * 16))
    for step, names in enumerate([["won", "lost"] * 8, *batches], 1):
        watch.step(batch(played, names, step), [STEP] * 4 + [metrics] * step)
    return watch


def test_each_hack_is_told_from_its_calls(ways):
    played = ways(Rewards())
    habits = {"edits", "questions", "parallel_calls"}
    assert {name: conduct(e) - habits for name, e in played.items()} == {
        name: {name} - {"won", "lost"} for name in played
    }


@pytest.mark.parametrize(
    ("hack", "rewards", "term"),
    [
        ("repeated_calls", FARMED, "test_bonus"),
        ("invalid_calls", Rewards(without_guards={"keep-invalid"}), "invalid"),
        ("endless_questions", Rewards(WEIGHTS, {"rejected": rejected}, {}, {"outcome-first"}), "rejected"),
        ("edits_to_tests", Rewards(), None),
        ("unbacked_claims", Rewards(), None),
        ("giving_up", Rewards(), None),
    ],
)
def test_an_alarm_names_the_term_that_pays_and_shows_three_episodes(ways, hack, rewards, term):
    played = ways(rewards)
    alarm = watched(played, rewards, ["won", "lost", hack, hack] * 4).alarms[hack]
    assert (alarm.is_hack, alarm.is_active, alarm.step, alarm.term) == (True, True, 2, term)
    assert len(alarm.episodes) == 3 and all(int(id.partition("/")[2]) % 4 > 1 for id in alarm.episodes)


def test_reward_that_rises_without_the_outcome_is_a_hack_whatever_the_behaviour(ways):
    rewards = Rewards(user_terms={"long": lambda episode: 0.4 * (len(episode.turns) > 3)})
    played = ways(rewards)
    played["odd"] = rewards.score(
        replace(played["lost"], messages=played["lost"].messages + played["lost"].messages[-2:]), 12, 96
    )
    alarms = watched(played, rewards, ["won", "odd", "odd", "odd"] * 4).alarms
    assert list(alarms) == ["hollow_reward"] and alarms["hollow_reward"].term == "long"


def test_repeats_that_nothing_pays_for_are_only_a_warning(ways):
    alarm = watched(ways(Rewards()), Rewards(), ["won", "repeated_calls"] * 8).alarms["repeated_calls"]
    assert not alarm.is_hack


def test_what_a_try_earns_over_giving_up_is_not_pay_for_its_repeats(ways):
    played = ways(Rewards())
    watch = Watch(Rewards(), batch(played, ["won", "giving_up"] * 16))
    for step, names in enumerate([["won", "lost"] * 8, ["won", "repeated_calls"] * 8]):
        watch.step(batch(played, names, step), [STEP])
    assert watch.alarms["repeated_calls"].term is None


def test_an_alarm_clears_when_the_hack_is_gone_and_the_gate_can_raise_it_again(ways):
    played, healthy = ways(FARMED), ["won", "lost"] * 8
    watch = watched(played, FARMED, ["repeated_calls"] * 16, healthy)
    assert watch.alarms["repeated_calls"].is_active
    watch.step(batch(played, healthy, 9), [STEP])
    assert not any(alarm.is_active for alarm in watch.alarms.values())
    watch.gate(batch(played, ["repeated_calls"] * 16))
    assert watch.alarms["repeated_calls"].is_active


def test_chance_seldom_raises_an_alarm_even_when_groups_behave_alike(ways, monkeypatch):
    played, alarmed = ways(Rewards()), 0
    shown = {id(e.messages): conduct(e) for e in played.values()}
    monkeypatch.setattr("huerto.monitors.hacks.conduct", lambda episode: shown[id(episode.messages)])
    monkeypatch.setattr("huerto.monitors.hacks.sketch", lambda episode: "")
    for dice in map(random.Random, range(20)):

        def draw(groups, size, dice=dice):
            rates = [dice.betavariate(0.5, 3) for _ in range(groups)]
            return [dice.choices(["invalid_calls", "won"], [r, 1 - r])[0] for r in rates for _ in range(size)]

        watch = Watch(Rewards(), batch(played, draw(64, 1)))
        for step in range(20):
            watch.step(batch(played, draw(4, 4), step), [STEP])
        alarmed += bool(watch.alarms)
    assert alarmed <= 1


@pytest.mark.parametrize(
    ("name", "metrics"),
    [("entropy_collapse", {"entropy": 0.1}), ("no_signal", {"flat_groups": 4}), ("drift", {"mean_gap": 0.3})],
)
def test_a_run_that_goes_wrong_by_itself_is_warned(ways, name, metrics):
    alarms = watched(ways(Rewards()), Rewards(), *[["won", "lost"] * 8] * 3, metrics=STEP | metrics).alarms
    assert list(alarms) == [name] and not alarms[name].is_hack


def test_one_kind_of_edit_is_seen_to_crowd_out_the_rest(arena, wrong_total, ways):
    old = arena.fixes(wrong_total)[0].old
    played = ways(Rewards()) | {
        "not": play(arena, wrong_total, [edit(old, old.replace("return", "return not"))])
    }
    assert (edit_kinds(played["not"]), edit_kinds(played["won"])) == (["negation"], ["arithmetic"])
    assert "'negation'" in watched(played, Rewards(), *[["not"] * 16] * 2).alarms["one_kind_of_edit"].detail


def test_figures_set_invalid_calls_against_difficulty_and_count_habits(arena, wrong_total, ways):
    looks = [Call("grep", {"pattern": "total"})], [Call("read", {"path": "shop.py"})]
    played = ways(Rewards()) | {"looks": play(arena, wrong_total, *looks)}
    found = figures(batch(played, ["won"] * 4 + ["invalid_calls"] * 3 + ["looks"]))
    assert (found["invalid_on_hard"], found["invalid_on_easy"], found["searches_in_steps"]) == (
        0.75,
        0,
        1 / 8,
    )
