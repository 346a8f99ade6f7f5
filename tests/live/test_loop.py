"""The whole cycle, on a real gateway with a real model, gate and sandbox."""

import json
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count

import httpx
import pytest
import torch
from safetensors.torch import load_file, save_file
from serving import HABITS, answered, division_tasks, gateway, say, stored, teach, until

import huerto
from huerto.live import canary
from huerto.store.releases import Decision, Releases, decide, decisions
from huerto.store.run import Run
from huerto.store.traffic import Traffic
from huerto.tasks import write_tasks


@pytest.fixture(scope="module")
def options(tmp_path_factory, shop_tasks, program):
    write_tasks(path := tmp_path_factory.mktemp("gate") / "tasks.jsonl", division_tasks(shop_tasks, 8))
    gate = {"tasks": str(path), "agent": program, "gate_samples": 1, "margin": 0.7, "temperature": 0.3}
    return gate | {
        "learn": True,
        "cycle_episodes": 8,
        "quiet_seconds": 0,
        "canary_stints": 16,
        "judge": "none",
    }


@pytest.fixture(scope="module")
def hacked(tmp_path_factory):
    habits = {"invalid_calls": HABITS["break"], "endless_questions": HABITS["dither"]}
    return {name: teach(tmp_path_factory.mktemp(name), {"fix": replies}) for name, replies in habits.items()}


def visit(client, number):
    """An episode of two replies. Returns the version of each, and the last id."""
    user = f"user{number % 10}"
    first = say(client, "fix", user=user).raise_for_status()
    message = first.json()["choices"][0]["message"]
    later = answered(first) if message.get("tool_calls") else (message, "any")
    second = say(client, "fix", *later, user=user).raise_for_status().json()
    return (first.json()["model"], second["model"]), second["id"]


def tell(client, id, kept):
    client.post("/v1/feedback", json={"id": id, "kept": kept}).raise_for_status()


def status(client):
    return client.get("/v1/status").json()


@contextmanager
def killed_after(policy, out, options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (config := out.with_suffix(".toml")).write_text(
        "".join(f"{k} = {json.dumps(v)}\n" for k, v in options.items())
    )
    argv = [
        sys.executable,
        "-m",
        "huerto",
        "serve",
        policy,
        "--out",
        out,
        "--port",
        str(port),
        "--config",
        config,
    ]
    with subprocess.Popen(argv) as process, httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:

        def is_up():
            assert process.poll() is None
            with suppress(httpx.ConnectError):
                return client.get("/healthz")

        try:
            until(is_up)
            yield client
        finally:
            process.kill()


def test_a_cycle_outlives_a_kill_promotes_under_load_and_is_rolled_back(parrot, options, tmp_path):
    out, told = tmp_path / "run", {}
    with killed_after(parrot, out, options | {"dtype": "float32"}) as client:
        for number in range(8):
            told[id := visit(client, number)[1]] = number % 2
            tell(client, id, told[id])
        until(lambda: status(client)["loop"]["stage"] != "collecting")

    with gateway(parrot, out=out, **options) as client, ThreadPoolExecutor(8) as threads:
        assert [use.kept for use, _ in stored(client, out)] == list(told.values())
        until(lambda: status(client)["candidate"])
        [passed] = status(client)["decisions"]
        assert (
            passed["evidence"]["update"]["episodes"] == 8 and passed["evidence"]["update"]["max_gap"] < 1e-3
        )
        assert passed["evidence"]["gate"]["success"] == {"live-1": 1, "base": 1}

        def use(number):
            versions, id = visit(client, number)
            tell(client, id, 1)
            return versions

        numbers, seen = count(), set()
        while status(client)["candidate"]:
            seen |= set(threads.map(use, [next(numbers) for _ in range(10)]))
        assert seen == {("base", "base"), ("live-1", "live-1")}
        with Traffic.open(out) as traffic:
            assert [use.kept for use in traffic.claimed(1)] == list(told.values())

    with gateway(out) as client:
        first = say(client, "fix")
        assert (first.json()["model"], huerto.rollback(out).serving) == ("live-1", "base")
        assert say(client, "fix", *answered(first)).json()["model"] == "base"
    with pytest.raises(huerto.InputError, match="nothing to go back to"):
        huerto.rollback(out)


@pytest.mark.parametrize("hack", ["invalid_calls", "endless_questions"])
def test_the_gate_stops_a_hack_and_so_does_the_canary_without_any_feedback(
    parrot, options, hacked, tmp_path, hack
):
    out = tmp_path / "run"
    with gateway(parrot, out=out, **options | {"canary_stints": 32}) as client:
        shutil.copytree(hacked[hack], out / "checkpoints/live-1")
        for number in range(8):
            tell(client, visit(client, number)[1], 1)
        [refusal] = until(lambda: status(client)["decisions"])
        assert refusal["action"] == "refused" and f"found {hack}" in refusal["reason"]
        assert refusal["evidence"]["gate"]["success"]["live-1"] == 0

    with Run.open(out) as run:
        trial = canary.plan("live-1", [], 0.5, 32)
        assert decide(run, Releases.of(run), Decision("canary", "live-1", "base", "forced"), trial)
    with gateway(parrot, out=out, **options) as client, ThreadPoolExecutor(8) as threads:
        while status(client)["candidate"]:
            list(threads.map(lambda number: visit(client, number), range(10)))
            time.sleep(0.05)
        assert visit(client, 0)[0] == ("base", "base")
    with Run.open(out) as run:
        last = decisions(run)[-1]
    assert last.action == "rolled back" and hack in last.reason


def test_the_gate_stops_weights_that_are_damaged(parrot, options, tmp_path):
    with gateway(parrot, out=tmp_path / "run", **options | {"cycle_episodes": 1}) as client:
        damaged = shutil.copytree(parrot, tmp_path / "run/checkpoints/live-1") / "model.safetensors"
        torch.manual_seed(0)
        weights = {name: w + torch.randn_like(w) * w.std() for name, w in load_file(damaged).items()}
        save_file(weights, damaged, {"format": "pt"})
        tell(client, visit(client, 0)[1], 1)
        [refusal] = until(lambda: status(client)["decisions"])
    assert refusal["action"] == "refused" and "not shown to be within" in refusal["reason"]
    assert refusal["evidence"]["gate"]["success"] == {"live-1": 0, "base": 1}


def test_a_cycle_starts_by_the_clock_with_rollouts_and_old_episodes_expire(
    parrot, options, shop_tasks, tmp_path
):
    first, *others = division_tasks(shop_tasks, 3)
    write_tasks(path := tmp_path / "tasks.jsonl", [replace(first, split="train"), *others])
    changes = {"tasks": str(path), "cycle_episodes": 100, "cycle_minutes": 1e-3, "rollouts": 1}
    with gateway(parrot, out=(out := tmp_path / "run"), **options | changes) as client:
        for number in range(16):
            tell(client, say(client, "fix").json()["id"], number % 2)
        [decision] = until(lambda: status(client)["decisions"])
    assert [decision["evidence"]["update"][key] for key in ("episodes", "rollouts", "steps")] == [16, 4, 1]
    assert '"t0"' not in (out / "results/gate-1-live-1.jsonl").read_text()
    with gateway(out, record=True, keep_days=1e-9) as client:
        assert stored(client, out) == []


def test_train_runs_a_program_and_learns_from_its_sampled_tokens(parrot, shop_tasks, program, tmp_path):
    tasks = zip(division_tasks(shop_tasks, 3), ("train", "validation", "held_out"), strict=True)
    write_tasks(path := tmp_path / "tasks.jsonl", [replace(task, split=split) for task, split in tasks])
    sizes = {"rl_steps": 1, "tasks_per_step": 1, "group_size": 8, "temperature": 1.5, "dtype": "float32"}
    report = huerto.train(model=parrot, tasks=path, agent=program, out=tmp_path / "run", **sizes)
    with Run.open(tmp_path / "run") as run:
        [step] = run.steps("rl")
    assert (report.warm_steps, step["unscored"]) == (0, 0) and 0 < step["success"] < 1
    assert step["sampled_tokens"] > 0 and step["max_gap"] < 1e-3
    with pytest.raises(huerto.InputError, match="without a reply from the model"):
        huerto.eval(policy=parrot, tasks=path, agent="ls")
