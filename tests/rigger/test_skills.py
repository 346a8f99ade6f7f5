import asyncio
import json
from dataclasses import dataclass, replace
from itertools import count

import httpx
import pytest
from parts import completion, endpoint

from huerto.agents.arena import Arena
from huerto.agents.harness import Harness
from huerto.agents.skills import Skill, read_skills, retrieve, write_skills
from huerto.api.distilling import skills
from huerto.api.wiring import harness_for, read_harness, write_harness
from huerto.errors import HuertoError, InputError
from huerto.policies.endpoint import EndpointPolicy
from huerto.progress import Progress
from huerto.rigger.distilling import Distiller, merged, split_tasks
from huerto.settings import EvalSettings, HarnessSettings, TrainSettings
from huerto.tasks import write_tasks
from huerto.types import Hint, Message, Offer, Parameter, Score, Spec, Step, Task, ToolSpec

KNOCK = Skill("a door is shut", "Knock before you push.")
OTHERS = (
    Skill("a test fails on an empty list", "Read the guard first."),
    Skill("a schema needs a new column", "Copy the table."),
    Skill("a date is off by a day", "Look at the time zone."),
)
SAY = ToolSpec("say", "Say it.", (Parameter("words"),))


@dataclass
class Door:
    """It opens to a knock, or to its own password."""

    task: Task
    said: str = ""

    async def reset(self):
        return self.task.statement

    async def step(self, calls):
        self.said = calls[0].arguments["words"]
        return Step((Message("tool", "heard", calls),), done=True)

    def offer(self):
        return Offer((SAY,), is_world=True)

    def fork(self):
        return replace(self)

    async def score(self):
        return Score(self.said in ("knock", password(self.task.statement)))

    async def close(self):
        pass


def password(request):
    return f"sesame {1000 + int(request.split()[1])}"


def doors():
    splits = ["train"] * 3 + ["validation"] * 6 + ["held_out"]
    hinted = Spec("", wrappers=(Hint("Try it."),))
    return [
        Task(f"door-{n}", f"Door {n} is shut, in {s}.", hinted, s, lineage=("rigged: a hint",))
        for n, s in enumerate(splits)
    ]


def model(write, win, lose):
    """It wins a training task every other time, and any other only if it is told to knock."""
    tries = {}

    def answer(request):
        system, asked = (message["content"] for message in request["messages"][:2])
        if "tools" not in request:
            return write(json.loads(asked))
        if len(request["messages"]) > 2:
            return completion(("finish", {}))
        is_lucky = "in train" in asked and next(tries.setdefault(asked, count())) % 2
        return completion(*(win(asked) if is_lucky or KNOCK.lesson in system else lose))

    return answer


def says(skill):
    return lambda shown: completion(text=f"**When:** {skill.when}\n**Lesson:** {skill.lesson}")


def trial(write, word=lambda request: "knock", known=()):
    played = []

    def world(task):
        played.append(task)
        return Door(task)

    async def run(address):
        async with httpx.AsyncClient() as client:
            policy = EndpointPolicy(client, address, "native", None)
            arena = Arena(replace(Harness.for_syntax("native"), skills=known), None, worlds=world)
            return await Distiller(policy, policy, arena, 2, 16, 0, Progress()).trial(*split_tasks(doors()))

    answer = model(write, lambda asked: [("say", {"words": word(asked)})], [("say", {"words": "push"})])
    with endpoint(answer) as (address, requests):
        return asyncio.run(run(address)), requests, played


def test_a_lesson_comes_from_training_tasks_and_is_judged_on_unrigged_validation_tasks():
    found, requests, played = trial(says(KNOCK))
    assert (found.contrasts, found.proposed, found.comparison.verdict) == (3, (KNOCK,), "better")
    assert list(found.comparison.harness_differences) == ["skills"]
    assert {(t.split, bool(t.spec.wrappers)) for t in played} == {("train", True), ("validation", False)}
    shown = [json.loads(r["messages"][1]["content"]) for r in requests if "tools" not in r]
    assert len(shown) == 3
    assert all("in train" in s["win"] and "knock" in s["win"] and "push" in s["failure"] for s in shown)


def test_a_lesson_that_quotes_its_answer_is_not_proposed():
    def write(shown):
        number = 1000 + int(shown["win"].split()[2])
        return says(Skill("a door is shut", f"The number is {number}."))(shown)

    found, _, _ = trial(write, password)
    assert (found.contrasts, found.proposed, found.comparison) == (3, (), None)


@pytest.mark.parametrize(
    "reply",
    [
        completion(text="I would knock."),
        completion(text=f"When: always\nLesson: {'knock ' * 99}"),
        completion(text="When: always\nLesson: Kno", finish="length"),
        says(OTHERS[0])(None),
    ],
)
def test_a_malformed_long_cut_or_known_lesson_is_not_proposed(reply):
    assert trial(lambda shown: reply, known=OTHERS)[0].proposed == ()


def test_a_writer_that_only_fails_is_an_error_and_no_verdict():
    with pytest.raises(HuertoError, match="No lesson could be written"):
        trial(lambda shown: (200, {}))


def test_lessons_that_are_alike_merge_and_come_first():
    again = Skill("a gate is locked", "knock before you push")
    assert merged([OTHERS[0], KNOCK, again, KNOCK]) == [
        replace(KNOCK, when="a door is shut, or a gate is locked"),
        OTHERS[0],
    ]


def test_tasks_that_could_give_no_verdict_are_refused():
    with pytest.raises(InputError, match="0 for validation"):
        split_tasks(doors()[:3])
    with pytest.raises(InputError, match="too few"):
        split_tasks([replace(task, cluster=task.split) for task in doors()])


def test_retrieval_goes_by_the_request():
    harness, offer = Harness(skills=(*OTHERS, KNOCK)), Offer(())
    assert retrieve(harness.skills, "The red doors are shut.") == [KNOCK, *OTHERS[:2]]
    assert retrieve(harness.skills, "test_due_date is off by one")[0] == OTHERS[2]
    assert harness.system_message(offer, "The door is shut.").startswith(Harness().system_message(offer, ""))
    assert KNOCK.lesson in harness.system_message(offer, "The door is shut.")
    assert KNOCK.lesson not in harness.system_message(offer, "A test fails.")


def test_only_a_harness_with_skills_has_a_new_fingerprint(tmp_path):
    plain, skilled = Harness(), Harness(skills=(KNOCK,))
    assert plain.fingerprint == "f4b37607641a" and "skills" not in plain.parts
    assert plain.system_message(Offer(()), "A door is shut.") == plain.system_prompt
    assert not skilled.once_had(plain.fingerprint) and skilled.once_had(skilled.fingerprint)
    write_harness(tmp_path, skilled)
    assert read_harness(tmp_path) == skilled


def test_the_flag_is_read_from_any_folder_and_a_run_keeps_its_own(tmp_path, monkeypatch):
    write_skills(tmp_path / "skills.jsonl", [KNOCK])
    monkeypatch.chdir(tmp_path)
    stored = TrainSettings.of({"skills": "skills.jsonl"}).model_dump(mode="json")
    varied = EvalSettings.of({"policy": "any"}).varied("skills=skills.jsonl")
    monkeypatch.chdir(tmp_path.parent)
    skilled = harness_for(TrainSettings.of(stored), None, "compact", {})
    assert skilled == Harness(skills=(KNOCK,)) == harness_for(varied, None, "compact", {})
    assert harness_for(HarnessSettings(), skilled, "compact", {}) == skilled
    assert harness_for(HarnessSettings(skills="none"), skilled, "compact", {}) == Harness()
    with pytest.raises(InputError, match="--agent has its own"):
        harness_for(varied.model_copy(update={"agent": "mine {task}"}), None, "compact", {})


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ([{"when": "always"}], "'lesson' is missing"),
        ([{"when": " ", "lesson": "Knock."}], "at least 1 character"),
        ([{"when": "always", "lesson": "x" * 301}], "at most 300"),
        ([{"when": "always", "lesson": "Knock."}] * 257, "takes 256"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, rows, problem):
    (path := tmp_path / "skills.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(InputError, match=problem):
        read_skills(path)


def test_the_file_is_written_only_if_the_lessons_help(tmp_path, wrong_total, monkeypatch):
    tasks = [
        replace(wrong_total, id=d.id, statement=d.statement, split=d.split, cluster=d.id) for d in doors()
    ]
    tasks[-1] = replace(tasks[-1], spec=replace(wrong_total.spec, repo=str(tmp_path / "absent")))
    write_tasks(tmp_path / "tasks.jsonl", tasks)
    write_skills(out := tmp_path / "skills.jsonl", OTHERS)
    monkeypatch.setenv("WRITER_KEY", "secret")
    [broken] = [line[1:].strip() for line in wrong_total.spec.patch.split("\n") if line.startswith("+ ")]
    fix = [("edit", {"path": "shop.py", "old": broken, "new": "return price * count"}), ("finish", {})]

    def distil(lesson):
        with (
            endpoint(model(None, lambda asked: fix, [("finish", {})])) as (policy, _),
            endpoint(says(lesson)) as (writer, requests),
        ):
            options = {"writer": writer, "writer_key_env": "WRITER_KEY", "samples": 2, "out": out}
            result = skills(policy=policy, tasks=tmp_path / "tasks.jsonl", **options)
        assert {request["key"] for request in requests} == {"Bearer secret"}
        return result

    useless = distil(Skill("a door is shut", "Be careful."))
    assert (useless.proposed, useless.kept, useless.verdict, useless.path) == (1, 0, "inconclusive", None)
    assert read_skills(out) == OTHERS
    useful = distil(KNOCK)
    assert (useful.proposed, useful.kept, useful.verdict, useful.path) == (1, 1, "better", out)
    assert useful.difference.mean == 1 and read_skills(out) == (KNOCK,)
