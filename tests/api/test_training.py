"""Whole runs, with a tiny model that learns the shop's fixes by heart."""

import json
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest
import torch
from parts import small_tokenizer, tiny_model, write_shop
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

import huerto
from huerto.progress import Progress
from huerto.sandbox import Base
from huerto.store.run import Run
from huerto.tasks import write_tasks


@pytest.fixture(scope="module")
def options(tmp_path_factory, shop_tasks, tiny_folder):
    """Each split has the same two bugs, so that what is learned by heart shows in all."""
    two = [next(task for task in shop_tasks if task.cluster.endswith(name)) for name in ("total", "change")]
    splits = ("train", "validation", "held_out")
    path = tmp_path_factory.mktemp("tasks") / "tasks.jsonl"
    write_tasks(
        path, [replace(t, id=f"{s}-{t.id}", cluster=f"{s}-{t.cluster}", split=s) for s in splits for t in two]
    )
    return {
        "tasks": str(path),
        "model": str(tiny_folder),
        "dtype": "float32",
        "train_embeddings": True,
        "warm_steps": 50,
        "rl_steps": 5,
        "warm_learning_rate": 0.02,
        "learning_rate": 0.001,
        "tasks_per_step": 2,
        "group_size": 4,
        "samples": 4,
        "max_turn_tokens": 56,
    }


@pytest.fixture(scope="module")
def trained(tmp_path_factory, options):
    out = tmp_path_factory.mktemp("runs") / "whole"
    return out, huerto.train(out=out, **options)


def test_a_run_beats_its_base_and_opens_the_held_out_tasks_last(trained):
    out, report = trained
    assert (report.base.mean, report.held_out_tasks, report.warm_steps, report.rl_steps) == (0, 2, 50, 5)
    assert report.warm_start_kept and report.trained.mean > 0.3
    assert report.gain.mean == pytest.approx(report.trained.mean - report.warm_start.mean)
    with Run.open(out) as run:
        episodes = list(run.episodes())
        assert max(step["max_gap"] for step in run.steps("rl")) < 1e-4
        assert any(step["distinct_tokens"] for step in run.steps("rl"))
    held_out = [episode.task.startswith("held_out") for episode in episodes]
    assert held_out == sorted(held_out) and any(held_out)
    assert all(e.task.startswith("train") for e in episodes if e.id.split("/")[1] == "0")
    assert {episode.harness for episode in episodes} == {report.harness}


KILLER = """
import json, os, sys, huerto, huerto.agents.harness, huerto.api.training, huerto.training.job
import transformers.models.llama.modeling_llama
from huerto.progress import Progress

class Killer(Progress):
    def show(self, activity, share, figures=None):
        if [activity, (figures or {}).get("step")] == moment:
            os.kill(os.getpid(), 9)

for line in sys.stdin:
    options, moment, snapshot_s, revision = json.loads(line)
    if not (child := os.fork()):
        os.dup2(2, 1)
        huerto.training.loop._SNAPSHOT_EVERY_S = snapshot_s
        huerto.agents.harness._REVISION = revision or huerto.agents.harness._REVISION
        huerto.train(progress=Killer(), **options)
        sys.exit()
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.fixture(scope="module")
def train_until_killed():
    """Each run is a fork of one process, because the imports take longer than most runs."""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", KILLER], stdin=pipe, stdout=pipe, text=True) as killer:

        def train_until_killed(options, moment, snapshot_s, revision=None):
            print(json.dumps([options, moment, snapshot_s, revision]), file=killer.stdin, flush=True)
            assert int(killer.stdout.readline()) == -signal.SIGKILL

        yield train_until_killed


@pytest.fixture
def steady_clock(monkeypatch):
    """A run's clock moves by an eighth of a second at each reading, however fast the machine is."""
    readings = count(step=0.125)
    for module in ("api.training", "training.job", "training.judge", "training.loop"):
        monkeypatch.setattr(f"huerto.{module}.time", SimpleNamespace(monotonic=readings.__next__))


def test_a_run_that_is_killed_again_and_again_equals_an_unbroken_one(
    trained, options, train_until_killed, tmp_path
):
    whole, report = trained
    out = tmp_path / "broken"
    # Before there are tasks; with a snapshot; with a journal after it; in an evaluation; with no snapshot.
    moments = [
        (["loading the model", None], 0),
        (["warm-start", "3"], 0),
        (["warm-start", "6"], 1e9),
        (["validation tasks, warm-start", None], 1e9),
        (["rl", "3"], 1e9),
    ]
    for number, (moment, snapshot_s) in enumerate(moments):
        train_until_killed(options | {"out": str(out), "resume": number > 0}, moment, snapshot_s)
    resumed = huerto.train(out=out, resume=True)
    assert replace(resumed, run=report.run, seconds=report.seconds, chart=report.chart) == report
    ours, theirs = (load_file(run / "checkpoints/rl/model.safetensors") for run in (out, whole))
    assert all(torch.equal(ours[name], theirs[name]) for name in theirs)
    with Run.open(out) as a, Run.open(whole) as b:
        assert list(a.episodes("rl/0")) == list(b.episodes("rl/0")) != []


def test_nothing_worse_than_the_base_is_kept_and_the_user_is_told_why(trained, options, tmp_path):
    log, progress = [], Progress()
    progress.say = log.append

    harmful = {
        "model": str(trained[0]),
        "warm_steps": 4,
        "warm_learning_rate": 1,
        "learning_rate": 1,
        "rl_steps": 0,
    }
    report = huerto.train(out=tmp_path / "worse", progress=progress, **options | harmful)
    assert (report.promoted, report.warm_start_kept, report.trained) == ("base", False, report.base)
    assert report.base.mean > 0 and any("no better than the base" in line for line in log)
    hopeless = {"warm_steps": 0, "rl_steps": 1, "max_turn_tokens": 1}
    assert huerto.train(out=tmp_path / "cut", progress=progress, **options | hopeless).promoted == "base"
    assert any("nothing was learned, because most turns were cut off" in line for line in log)


def test_a_time_budget_ends_the_stages_of_an_adapter(options, steady_clock, tmp_path):
    timed = {
        "warm_steps": None,
        "rl_steps": None,
        "warm_share": 0.4,
        "minutes": 0.05,
        "lora_rank": 2,
        "control": True,
        "samples": 1,
    }
    report = huerto.train(out=tmp_path / "run", **options | timed | {"max_turn_tokens": 8})
    assert report.warm_steps > 0 and report.rl_steps > 0 and report.control is not None
    with Run.open(tmp_path / "run") as run:
        for stage in ("warm-start", "rl", "control"):
            seconds = [step["seconds"] for step in run.steps(stage)]
            assert sum(seconds[:-1]) < run.latest(f"budget_s, {stage}") <= sum(seconds)
    assert (tmp_path / "run/checkpoints/warm-start/adapter_config.json").exists()
    assert not list((tmp_path / "run").glob("*.snapshot.*"))
    adapter = str(tmp_path / "run/checkpoints/warm-start")
    with pytest.raises(huerto.InputError, match="adapter of rank 2"):
        huerto.train(out=tmp_path / "further", **options | {"model": adapter, "lora_rank": 0})


def test_a_model_that_solves_too_little_for_rl_warms_up_for_longer(options, steady_clock, tmp_path):
    hopeless = {
        "warm_steps": None,
        "rl_steps": None,
        "minutes": 0.05,
        "warm_learning_rate": 1e-6,
        "samples": 1,
    }
    report = huerto.train(out=tmp_path / "run", **options | hopeless | {"max_turn_tokens": 8})
    assert (report.rl_steps, report.promoted) == (0, "base")
    assert (tmp_path / "run/checkpoints/longer-warm-start").exists()


def test_an_export_loads_in_stock_transformers_and_keeps_its_harness(trained, options, tmp_path):
    out, report = trained
    huerto.export(out, out=tmp_path / "model")
    weights = AutoModelForCausalLM.from_pretrained(tmp_path / "model").state_dict()
    promoted = load_file(out / "checkpoints" / report.promoted / "model.safetensors")
    assert all(torch.equal(weights[name], promoted[name]) for name in promoted)
    run, exported = (
        huerto.eval(policy=p, tasks=options["tasks"], samples=4) for p in (out, tmp_path / "model")
    )
    assert run == exported and run.harness == report.harness and run.tasks == 2
    with pytest.raises(huerto.InputError, match="nothing is overwritten"):
        huerto.export(out, out=tmp_path / "model")


def test_the_agent_uses_a_run_on_a_real_folder(trained, shop_tasks, tmp_path):
    task = next(task for task in shop_tasks if task.cluster.endswith("total"))
    repo = write_shop(tmp_path / "shop")
    whole = (repo / "shop.py").read_text()
    subprocess.run(["git", "apply"], input=task.spec.patch.encode(), cwd=repo, check=True)
    work = huerto.agent(
        task.statement, repo=repo, policy=trained[0], temperature=0, dtype="float32", apply=True
    )
    assert work.applied and (repo / "shop.py").read_text() == whole


def test_runs_and_tasks_files_inside_a_repository_are_out_of_the_agents_reach(trained, tmp_path):
    repo = write_shop(tmp_path / "shop")
    before = Base.snapshot(repo).digest
    shutil.copytree(trained[0], repo / "runs/first")
    shutil.copy(trained[0] / "tasks.jsonl", repo)
    assert Base.snapshot(repo).digest == before


def test_a_run_is_never_overwritten_shared_or_changed(trained, options, tmp_path):
    out = shutil.copytree(trained[0], tmp_path / "copy")
    with pytest.raises(huerto.InputError, match="holds a run already"):
        huerto.train(out=out, **options)
    with pytest.raises(huerto.InputError, match="--seed is 1"):
        huerto.train(out=out, resume=True, seed=1)
    with Run.open(out, write=True), pytest.raises(huerto.InputError, match="in use by another process"):
        huerto.train(out=out, resume=True)
    assert huerto.train(out=out, resume=True).trained == trained[1].trained
    (out / "run.json").write_text('{"format": 2, "settings": {}}')
    with pytest.raises(huerto.InputError, match="has format 2"):
        huerto.train(out=out, resume=True)


def test_an_asynchronous_run_learns_from_stale_tokens_and_resumes_without_repeating_a_task(
    trained, options, train_until_killed, tmp_path
):
    out = tmp_path / "ahead"
    further = {"model": str(trained[0]), "warm_steps": 0, "max_staleness": 2, "temperature": 1.5}
    train_until_killed(options | further | {"out": str(out)}, ["rl", "3"], 1e9)
    assert huerto.train(out=out, resume=True).rl_steps == 5
    with Run.open(out) as run:
        steps = run.steps("rl")
    assert len({place for step in steps for place in step["places"]}) == 10
    assert any(step["stale_tokens"] for step in steps) and max(step["max_gap"] for step in steps) < 1e-4


def test_a_run_goes_on_under_a_revised_harness_but_not_under_an_edited_one(
    options, train_until_killed, tmp_path
):
    out, log, progress = tmp_path / "run", [], Progress()
    progress.say = log.append
    brief = options | {"out": str(out), "warm_steps": 2, "rl_steps": 0, "samples": 1, "max_turn_tokens": 4}
    train_until_killed(brief, ["warm-start", "1"], 0, revision=1)
    stored = (out / "harness.json").read_text()
    (out / "harness.json").write_text(json.dumps(json.loads(stored) | {"max_turns": 3}))
    with pytest.raises(huerto.InputError, match="not the one that it began with"):
        huerto.train(out=out, resume=True)
    (out / "harness.json").write_text(stored)
    assert huerto.train(out=out, resume=True, progress=progress).warm_steps == 2
    assert any("harness was revised" in line for line in log)


def test_a_model_too_large_to_tune_whole_gets_an_adapter_and_a_slow_one_says_so(
    options, tmp_path, monkeypatch
):
    monkeypatch.setattr("huerto.model.budget._FULL_TUNING_SHARE", 1e-9)
    tiny_model("gemma2", small_tokenizer()).save(tmp_path / "gemma")
    log, progress = [], Progress()
    progress.say = log.append
    brief = {"model": str(tmp_path / "gemma"), "warm_steps": 1, "rl_steps": 0, "samples": 1}
    huerto.train(out=tmp_path / "run", progress=progress, **options | brief | {"max_turn_tokens": 4})
    assert json.loads((tmp_path / "run/checkpoints/warm-start/adapter_config.json").read_text())["r"] == 32
    assert any("adapter of rank 32" in line for line in log) and any("slow path" in line for line in log)


def test_an_environment_is_warmed_up_on_its_solution_and_trained_rigged(tmp_path, tiny_folder, lock_file):
    report = huerto.train(
        **{"tasks": lock_file, "env_tasks": 10, "env_setting": "length=2", "model": tiny_folder, "rig": True},
        **{"warm_steps": 2, "rl_steps": 1, "tasks_per_step": 2, "max_turn_tokens": 12, "dtype": "float32"},
        out=tmp_path / "run",
    )
    assert report.random_edits is None and report.held_out_tasks == 3
    with Run.open(tmp_path / "run") as run:
        assert [step["success"] for step in run.steps("warm-start")] == [1, 1]
        [step] = run.steps("rl")
        assert step["wrapped_groups"] and 0 < step["success"] < 1 and step["max_gap"] < 1e-4
        assert not any("You have" in e.messages[1].text for e in run.episodes() if "held_out" in e.id)


def test_a_real_system_that_takes_one_episode_does_not_stall_the_engine(tmp_path, tiny_folder, lock_file):
    (path := tmp_path / "real.py").write_text(
        f"{lock_file.read_text()}    real_system = {{'concurrency': 1}}\n"
    )
    options = {"tasks": path, "env_tasks": 3, "samples": 3, "max_turn_tokens": 4}
    with pytest.raises(huerto.InputError, match="--real-system"):
        huerto.eval(policy=tiny_folder, **options)
    assert huerto.eval(policy=tiny_folder, real_system=True, **options).unscored == 0
