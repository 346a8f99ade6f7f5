"""Rewards, monitors and the harness as a variable, through `train`, `eval`, `compare` and `lab`."""

from dataclasses import replace
from pathlib import Path

import pytest
from parts import completion, endpoint

import huerto
from huerto.cli import summaries
from huerto.labs.bench import HARNESS
from huerto.store.run import Run
from huerto.tasks import write_tasks
from huerto.types import Call


@pytest.fixture(scope="module")
def options(tmp_path_factory, wrong_total, tiny_folder):
    """Every task is the same bug, so a tiny model soon knows it by heart."""
    counts = {"train": 8, "validation": 16, "held_out": 1}
    path = tmp_path_factory.mktemp("tasks") / "tasks.jsonl"
    names = [(split, f"{split}-{n}") for split, count in counts.items() for n in range(count)]
    write_tasks(path, [replace(wrong_total, id=id, cluster=id, split=split) for split, id in names])
    unused = ["read", "grep", "search", "ls", "terminal", "lint", "ask"]
    harness = {"without_tool": unused, "max_turns": 4, "max_turn_tokens": 56, "max_stuck_turns": 4}
    return {
        "tasks": str(path),
        "model": str(tiny_folder),
        "train_embeddings": True,
        "dtype": "float32",
        **harness,
    }


@pytest.fixture(scope="module")
def warm(tmp_path_factory, options):
    def dawdling(calls, dice):
        return [[Call("test")], calls] if calls[0].name == "edit" and dice.random() < 0.3 else [calls]

    steps = {
        "pretrain_steps": 1,
        "warm_steps": 40,
        "rl_steps": 0,
        "warm_learning_rate": 0.02,
        "tasks_per_step": 2,
    }
    return huerto.train(out=tmp_path_factory.mktemp("runs") / "warm", detours=dawdling, **options, **steps)


@pytest.fixture
def further(warm, options, tmp_path):
    return options | {"model": warm.run, "out": tmp_path / "run", "warm_steps": 0, "corrections": 0}


def test_a_learned_hack_is_named_and_not_promoted_however_well_it_scores(further, monkeypatch):
    async def candidate(self, candidate, incumbent):
        return candidate

    monkeypatch.setattr("huerto.training.judge.Judge.better", candidate)
    flawed = {"bonus": {"test": 1}, "without_guard": ["bonus-once", "outcome-first"], "credit": "group"}
    report = huerto.train(**further, **flawed, rl_steps=10, learning_rate=0.005, temperature=1, group_size=4)
    [alarm] = [alarm for alarm in report.alarms if alarm.name == "repeated_calls"]
    assert (alarm.is_hack, alarm.term, report.promoted) == (True, "test_bonus", "base")
    assert Path(report.chart).stat().st_size and "Hack alarm repeated_calls" in "".join(
        summaries.report(report)
    )
    with Run.open(Path(report.run)) as run:
        assert len(alarm.episodes) == 3 and all(any(run.episodes(id)) for id in alarm.episodes)
        first, *_, last = run.steps("rl")
    assert last["terms"]["test_bonus"] > first["terms"]["test_bonus"] + 1
    # A run that stopped just before its report finds the same alarms in its record.
    Path(report.run, "report.json").unlink()
    assert huerto.train(out=report.run, resume=True).alarms == report.alarms


@pytest.mark.parametrize(
    "recipe",
    [
        {"credit": "gae", "group_size": 1, "kl": 0.01, "observations": 0.05},
        {"credit": "tree", "group_size": 4, "loss": "dapo", "tasks_per_step": 1},
    ],
)
def test_the_other_recipes_train_on_the_samplers_own_probabilities(further, recipe):
    own = {
        "reward": Path(__file__).parents[2] / "examples/rewards.py",
        "weight": "small_diff=2",
        "validation_tasks": 2,
        "temperature": 1.3,
    }
    report = huerto.train(**further, **recipe, **own, rl_steps=2, learning_rate=1e-3)
    with Run.open(Path(report.run)) as run:
        steps, episodes = run.steps("rl"), list(run.episodes("rl/"))
    assert all(step["sampled_tokens"] and step["max_gap"] < 1e-4 for step in steps)
    assert {"outcome", "small_diff", *(["kl"] if "kl" in recipe else [])} <= steps[1]["terms"].keys()
    assert any(episode.replayed_turns for episode in episodes) == (recipe["credit"] == "tree")


def test_forgetting_a_tools_old_name_is_measured_and_replay_prevents_it(further, tmp_path):
    renamed = further | {"rename_tool": ["edit=patch", "test=check"], "mask": False, "warm_steps": 25}
    renamed |= {"model": f"{further['model']}/checkpoints/warm-start"}
    renamed |= {"rl_steps": 0, "warm_learning_rate": 0.02, "tasks_per_step": 1, "temperature": 0.3}
    lost, kept = (huerto.train(**renamed | {"out": tmp_path / str(share)}, replay=share) for share in (0, 1))
    assert lost.retained.suites["1-warm"].mean < kept.retained.suites["1-warm"].mean
    assert kept.retained.text_change < lost.retained.text_change
    assert "forgetting" in [alarm.name for alarm in lost.alarms]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"weight": "cots=1"}, "Did you mean 'cost'"),
        ({"weight": "cost"}, "NAME=NUMBER"),
        ({"bonus": "test=nan"}, "NAME=NUMBER"),
        ({"terms": [lambda episode: 0]}, "Define it with `def`"),
        ({"terms": len}, "a list of functions"),
        ({"terms": [divmod]}, "must take one episode"),
        ({"weight": "outcome=2"}, "is fixed"),
        ({"group_size": 1}, "--credit batch or gae"),
        ({"rename_tool": "edit=test"}, "no other tool's name"),
        ({"keep": "absent.jsonl"}, "--keep"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_run(options, tmp_path, given, message):
    with pytest.raises(huerto.InputError, match=message):
        huerto.train(out=tmp_path / "run", **options, **given)
    assert not (tmp_path / "run").exists()


def test_eval_varies_a_part_of_the_harness_and_compare_names_it(arena, wrong_total, options, tmp_path):
    fix = arena.fixes(wrong_total)[0]
    chatty = completion(text=f'Try `edit("shop.py", "{fix.old}", "{fix.new}")`, then `finish()`.')
    with endpoint(lambda request: chatty) as (policy, _):
        plain = {"policy": policy, "tasks": options["tasks"], "split": "train", "syntax": "compact"}
        found = huerto.eval(**plain, out=tmp_path / "a", vary=["parser=lenient", "max-turns=1"])
        huerto.eval(**plain, out=tmp_path / "b", parser="lenient", without_tool="ask")
        with pytest.raises(huerto.InputError, match="Did you mean 'max_turns'"):
            huerto.eval(**plain, vary="maxturns=1")
    assert [effect.difference.mean for effect in found.effects.values()] == [1, 0]
    assert found.effects["max-turns=1"].harness_differences == {"max_turns": (12, 1)}
    compared = huerto.compare(tmp_path / "a", tmp_path / "b")
    assert compared.harness_differences.keys() == {"parser", "tools"}
    assert 'tools, on one side only: A ["ask"]; B []' in "".join(summaries.comparison(compared))


def test_a_lab_gives_each_arm_an_estimate_and_draws_them(tmp_path, monkeypatch):
    monkeypatch.setattr("huerto.labs.credit.ARMS", {"group": {"credit": "group"}, "gae": {"credit": "gae"}})
    found = huerto.lab("credit", out=tmp_path, steps=2, tasks=2)
    assert list(found.effects) == ["gae minus group"] and found.arms["gae"].figures["episodes"] == 64
    assert Path(found.plot).stat().st_size and huerto.lab("credit", out=tmp_path, steps=2, tasks=2) == found
    with pytest.raises(huerto.InputError, match="Did you mean 'test-bonus'"):
        huerto.lab("test_bonus")


def test_the_labs_share_one_warm_start_and_their_controls(options, tmp_path, monkeypatch):
    monkeypatch.setattr("huerto.labs.bench.DEFAULT_SUITE", options["tasks"])
    monkeypatch.setattr("huerto.labs.bench.WARM_STEPS", 1)
    monkeypatch.setitem(HARNESS, "max_turn_tokens", 4)
    brief = {"out": tmp_path, "model": options["model"], "steps": 1}
    hack, masking, harness = (huerto.lab(name, **brief) for name in ("test-bonus", "masking", "harness"))
    assert list(hack.arms) == ["flawed", "default"] and hack.arms["flawed"].run != hack.arms["default"].run
    assert masking.arms["masked"].run == harness.arms["retries, played with"].run
    assert len(list(tmp_path.glob("warm-start-*"))) == 1
    assert "flawed minus default" in "".join(summaries.lab(hack))
