import asyncio
import json
import random
from collections import Counter
from contextlib import aclosing
from dataclasses import replace

import pytest
from designs import BROKEN, SUM, strong
from locks import lock
from parts import endpoint, small_tokenizer

import huerto
from huerto.chat.template import Chat
from huerto.designer.design import Design
from huerto.designer.designer import Designer
from huerto.designer.drafting import Writer
from huerto.designer.garden import Garden
from huerto.designer.programs import Programs
from huerto.model.loading import load_model
from huerto.policies.local import LocalPolicy
from huerto.policies.scripted import ScriptedPolicy
from huerto.rigger.acceptance import OneGroup
from huerto.rigger.proposers import search
from huerto.rigger.rigger import Rigger
from huerto.settings import TrainSettings
from huerto.store.run import Run
from huerto.tasks import write_tasks
from huerto.training.plot import Plot
from huerto.training.recipe import PRIMING, RL, Recipe
from huerto.training.rigging import Rigging
from huerto.training.shares import REAL, Shares, Spent
from huerto.worlds import Worlds


def test_work_goes_to_the_source_that_teaches_and_real_tasks_keep_their_floor():
    shares, tokens = Shares([REAL, "good", "dull"], 0.3), Counter()
    for _ in range(3000):
        source = shares.next(shares.sources, {})
        shares.record(Spent(source, cost := 100 if source == REAL else 700, (float(source == "good"),), 1, 1))
        tokens[source] += cost
    real, good, dull = (tokens[source] / tokens.total() for source in shares.sources)
    assert 0.3 < real < 0.36 and good > 0.58 and 0.01 < dull < 0.06


def test_memory_shows_what_taught_and_the_pool_turns_over(tmp_path):
    garden, blank = Garden(tmp_path), Design("", "game", "", "", 0, ())
    rates = {"easy": 1, "fair": 0.5, "lucky": 0.25, "spent": 0.5}
    garden.add(
        replace(blank, id=id, win_rate=rate, last_rate=rate, chance=0.3, visits=3 if id == "spent" else 1)
        for id, rate in rates.items()
    )
    good, [bad] = garden.examples("game", 3, random.Random(0))
    assert {design.id for design in good} == {"fair", "spent"} and bad.id in ("easy", "lucky")
    assert [design.id for design in garden.pool(["game"])] == ["fair", "lucky"]


@pytest.fixture
def stage(arena, shop_tasks, tiny_folder, tmp_path):
    Run.create(tmp_path / "run", {})
    with Run.open(tmp_path / "run", write=True) as run:

        def source(name):
            settings = TrainSettings.of({"grow": True, "rig": False, "cohort": 2, "tasks_per_step": 2})
            short = replace(
                arena, harness=replace(arena.harness, max_turns=1, max_turn_tokens=12, max_redraws=0)
            )
            recipe, model = (
                Recipe(settings, short, shop_tasks, plot=Plot(run)),
                load_model(str(tiny_folder), "float32"),
            )
            return recipe.source(name, 0, LocalPolicy.of(model, mask=True), recipe.learner(name, model), None)

        yield run, source


async def first_batch(source, steps):
    async with aclosing(source(steps)) as batches:
        return await anext(batches)


@pytest.mark.parametrize("is_small", [True, False])
def test_the_designer_is_paid_one_visit_later_also_across_a_resume(stage, is_small):
    run, open_source = stage
    replies, chat, steps = iter([BROKEN, SUM, "Add them.", "x", "y"]), Chat(small_tokenizer(), [2]), []
    for _ in range(2):
        growing = (source := open_source(RL)).curriculum
        growing.shares.sources = ["worlds", REAL]
        growing.shares.next = lambda *_: "worlds"
        writer = replace(growing.designer.writer, policy=ScriptedPolicy(lambda *_: next(replies), chat))
        growing.designer = replace(growing.designer, writer=replace(writer, is_small=is_small))
        batch = asyncio.run(first_batch(source, [step for _, step in steps]))
        run.add_episodes(batch.asides, "")
        steps.append((batch, json.loads(json.dumps({**batch.metrics, "places": batch.places}))))
    (sown, _), (paid, metrics) = steps
    drafts = {episode.id: episode for episode in sown.asides}
    assert len(drafts) == 2 and not any(example.episode in drafts for example in sown.examples)
    rows = {drafts[e.episode].turns[0].text: e for e in paid.examples if e.episode in drafts}
    assert max(rows[SUM].advantages) > 0 and len(rows[SUM].spans) == 1  # the hint is not trained
    pushed = min(rows[BROKEN].advantages) if BROKEN in rows else 0
    assert pushed == pytest.approx(0 if is_small else -max(rows[SUM].advantages))
    assert sum(design.get("is_paid", False) for design in metrics["designs"]) == 2
    # Only the repository's own episodes reach the monitors.
    assert len(paid.asides) == 8 + 2 and all(e.task.startswith("shop") for e in paid.episodes)


def test_the_warm_start_teaches_both_roles_and_puts_nothing_in_the_pool(stage):
    run, open_source = stage
    batch = asyncio.run(first_batch(open_source(PRIMING), []))
    texts = [small_tokenizer().decode(example.ids) for example in batch.examples]
    assert sum("You write environments." in text and "class " in text for text in texts) == 6
    assert any("Break it." in text for text in texts) and any("act(" in text for text in texts)
    assert not (run.path / "garden").exists()


def test_a_run_grows_with_a_frozen_designer_and_only_real_tasks_judge_it(shop_tasks, tiny_folder, tmp_path):
    write_tasks(tmp_path / "tasks.jsonl", shop_tasks)
    small = {
        "model": tiny_folder,
        "max_turns": 1,
        "max_turn_tokens": 12,
        "max_redraws": 0,
        "cohort": 2,
        "mends": 0,
    }
    sizes = {"warm_steps": 0, "rl_steps": 2, "validation_tasks": 1, "held_out_tasks": 1}
    with endpoint(strong([SUM, BROKEN])) as (designer, _):
        report = huerto.train(
            tasks=tmp_path / "tasks.jsonl",
            grow=True,
            designer=designer,
            out=tmp_path / "run",
            **small,
            **sizes,
        )
    assert report.grown.accepted == 1 and set(report.grown.shares) == {"real", "rigged", "worlds", "bugs"}
    assert len(list((tmp_path / "run/garden").glob("reasoning_*.py"))) == 1
    judged = {
        json.loads(line)["task"] for path in (tmp_path / "run/results").iterdir() for line in path.open()
    }
    assert judged <= {task.id for task in shop_tasks}


def test_a_program_that_crashes_in_its_trial_costs_the_designer_and_stops_nothing(arena, tmp_path):
    bed = Programs(garden := Garden(tmp_path), Worlds.of(arena.projects), None, is_small=False, plays=2)
    designer = Designer(None, garden, arena, ScriptedPolicy(lambda *_: "boom"))
    for id, text in {"step": SUM.replace("action.strip()", "str(int(action))"), "load": "1 / 0"}.items():
        garden.file(design := Design(id, "game", "", "", 0, ())).write_text(text)
        visited = asyncio.run(designer.visit(bed, design, "trial")).design
        assert visited.reward < 0 and "Error" in visited.problem
    assert garden.pool(["game"]) == []


def test_what_the_rigger_cannot_reach_becomes_the_designers_brief(arena, lock_file, tmp_path):
    lost = ScriptedPolicy(lambda *_: "0")
    played = asyncio.run(Rigging(Rigger(arena, lost, search, OneGroup(2), 1)).play(lock(lock_file), 0, "a"))
    [brief] = played.briefs
    writer = Writer.of(ScriptedPolicy(lambda *_: "("), arena.harness, 0)
    bed = Programs(garden := Garden(tmp_path), Worlds.of(arena.projects), None, is_small=True)
    [design], [episode] = asyncio.run(
        Designer(writer, garden, arena, lost).sow(bed, "game", range(1), "b", brief)
    )
    assert "2 failures took a wrong move" in episode.messages[1].text and "lock-0" in design.lineage[-1]
