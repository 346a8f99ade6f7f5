"""`agent` and `eval`, with a scripted endpoint over real HTTP."""

import asyncio
import re
import subprocess
from pathlib import Path

import pytest
from parts import SHOP, completion, endpoint, in_turn, streamed, write_shop
from repos import write

import huerto
from huerto.progress import Progress
from huerto.tasks import read_tasks, write_tasks

BROKEN = SHOP.replace("paid - cost", "paid + cost")
FIX = ("edit", {"path": "shop.py", "old": "paid + cost", "new": "paid - cost"})
REPAIR = in_turn(completion(("test", {})), completion(FIX, ("test", {})), completion(("finish", {})))


@pytest.fixture
def repo(tmp_path):
    return write_shop(tmp_path / "shop", BROKEN)


def test_the_folder_is_written_only_on_a_yes(repo, monkeypatch):
    monkeypatch.setenv("MY_KEY", "secret")
    with endpoint(REPAIR) as (policy, requests):
        work = huerto.agent(
            "Fix it.", repo=repo, policy=policy, api_key_env="MY_KEY", confirm=lambda work: False
        )
        assert sorted(path.name for path in repo.iterdir()) == ["shop.py", "test_shop.py"]
        assert (repo / "shop.py").read_text() == BROKEN
        assert (work.turns, work.applied) == (3, False) and "+    return paid - cost" in work.patch
        assert huerto.agent("Fix it.", repo=repo, policy=policy, confirm=lambda work: True).applied
    assert (repo / "shop.py").read_text() == SHOP
    results = [(m["tool_call_id"], m["content"]) for m in requests[2]["messages"] if m["role"] == "tool"]
    assert "def change(paid, cost):" in results[0][1] and results[2] == ("id1", "All tests pass.")
    assert (requests[0]["path"], requests[0]["key"], requests[3]["key"]) == (
        "/v1/chat/completions",
        "Bearer secret",
        None,
    )


def test_apply_works_inside_a_larger_checkout(repo):
    subprocess.run(["git", "init", "-q", repo.parent], check=True)
    with endpoint(REPAIR) as (policy, _):
        huerto.agent("Fix it.", repo=repo, policy=policy, apply=True)
    assert (repo / "shop.py").read_text() == SHOP


def test_apply_does_not_write_a_failed_try_that_the_turn_limit_left(repo):
    wrong = ("edit", {**FIX[1], "new": "paid * cost"})
    with endpoint(in_turn(completion(wrong, ("test", {})))) as (policy, _):
        work = huerto.agent("Fix it.", repo=repo, policy=policy, apply=True, max_turns=1)
    assert (work.tests_pass, work.applied, (repo / "shop.py").read_text()) == (False, False, BROKEN)
    assert "paid * cost" in work.patch


def test_the_api_works_inside_a_running_event_loop(repo):
    async def cell(policy):
        return huerto.agent("Fix it.", repo=repo, policy=policy)

    with endpoint(REPAIR) as (policy, _):
        assert asyncio.run(cell(policy)).tests_pass


def test_an_endpoint_is_not_asked_again_for_a_futile_edit(repo):
    idle = completion(text='edit("shop.py", "paid + cost", "paid + cost")')
    with endpoint(lambda request: idle) as (policy, requests):
        assert huerto.agent("Fix it.", repo=repo, policy=policy, syntax="compact").turns == len(requests)


def test_what_the_user_changed_meanwhile_is_not_overwritten(repo):
    def meddle(work):
        return bool((repo / "shop.py").write_text("mine = 1\n"))

    with endpoint(REPAIR) as (policy, _), pytest.raises(huerto.HuertoError, match="no longer fit") as failure:
        huerto.agent("Fix it.", repo=repo, policy=policy, confirm=meddle)
    kept = Path(str(failure.value).split()[-1].rstrip("."))
    assert (repo / "shop.py").read_text() == "mine = 1\n" and "paid - cost" in kept.read_text()
    kept.unlink()


def test_a_folder_without_tests_and_a_malformed_call_are_answered(tmp_path):
    create = ("edit", {"path": "a.txt", "old": "", "new": "hi\n"})
    turns = in_turn(completion(("test", {}), ("edit", '{"path": "a'), create), completion(("finish", {})))
    with endpoint(turns) as (policy, requests):
        huerto.agent("Greet.", repo=tmp_path, policy=policy, apply=True)
    results = [m["content"] for m in requests[1]["messages"] if m["role"] == "tool"]
    assert "the tests cannot run" in results[0] and "JSON object" in results[1]
    assert (tmp_path / "a.txt").read_text() == "hi\n"


def test_an_endpoint_can_use_the_compact_syntax(repo):
    turns = in_turn(completion(text='Easy.\nedit("shop.py", "paid + cost", "paid - cost")\nfinish()'))
    with endpoint(turns) as (policy, requests):
        assert "paid - cost" in huerto.agent("Fix it.", repo=repo, policy=policy, syntax="compact").patch
    assert "tools" not in requests[0]


def test_a_refusal_after_an_answer_keeps_the_agents_work(repo):
    with (
        endpoint(in_turn(completion(FIX), (413, {}))) as (policy, _),
        pytest.raises(huerto.HuertoError) as failure,
    ):
        huerto.agent("Fix it.", repo=repo, policy=policy)
    kept = Path(str(failure.value).split()[-1].rstrip("."))
    assert "413" in str(failure.value) and "paid - cost" in kept.read_text()
    kept.unlink()


def test_a_refusal_is_bad_input_and_a_broken_server_is_unscored(repo, shop_tasks, tmp_path, monkeypatch):
    with endpoint(lambda request: (401, {})) as (policy, _), pytest.raises(huerto.InputError, match="401"):
        huerto.agent("Fix it.", repo=repo, policy=policy)
    monkeypatch.setattr("huerto.policies.endpoint._WAITS_S", (0,))
    one, other = (next(t for t in shop_tasks if t.cluster.endswith(name)) for name in ("total", "change"))
    write_tasks(tmp_path / "tasks.jsonl", [one, other])

    def answer(request):
        return (503, {}) if request["messages"][1]["content"] == one.statement else completion(("finish", {}))

    with endpoint(answer) as (policy, _):
        found = huerto.eval(
            policy=policy, tasks=tmp_path / "tasks.jsonl", split="all", out=tmp_path / "r.jsonl"
        )
    assert (found.unscored, found.success.mean) == (1, 0)
    assert '"success": null' in (tmp_path / "r.jsonl").read_text()


def test_text_and_calls_are_streamed_and_a_broken_stream_is_asked_for_again(repo, monkeypatch):
    monkeypatch.setattr("huerto.policies.endpoint._WAITS_S", (0,))
    parts = [{"name": "finish", "arguments": '{"summ'}, {"arguments": 'ary": "Done."}'}]
    calls = [
        {"tool_calls": [{"index": 0, "id": "a" * (not n), "function": part}]} for n, part in enumerate(parts)
    ]
    replies, pieces = (
        iter([streamed(calls[0], finish=None), streamed({"content": "On "}, {"content": "it."}, *calls)]),
        [],
    )
    with endpoint(lambda request: next(replies)) as (policy, _):
        work = huerto.agent("Fix it.", repo=repo, policy=policy, stream=pieces.append)
    assert (pieces, work.answer, work.turns) == (["On ", "it."], "Done.", 1)


def test_a_local_model_streams_what_it_samples(repo, tiny_folder):
    pieces, messages = [], []
    limits = {"max_turns": 1, "max_turn_tokens": 20, "max_redraws": 0, "mask": False}
    huerto.agent(
        "Go.", repo=repo, policy=str(tiny_folder), stream=pieces.append, watch=messages.append, **limits
    )
    assert len(pieces) > 1 and "".join(pieces) == messages[2].text.rstrip("\ufffd")


def test_agents_md_is_in_the_prompt_and_a_folders_own_comes_with_its_first_file(repo):
    write(repo, {"RULES.md": "\ufeffUse tabs.\r\n", "web/AGENTS.md": "No frameworks.", "web/a.js": "a\n"})
    (repo / "AGENTS.md").symlink_to("RULES.md")
    reads = [("read", {"path": path}) for path in ("shop.py", "web/a.js", "web/a.js")]
    with endpoint(in_turn(completion(*reads), completion(("finish", {})))) as (policy, requests):
        huerto.agent("Look.", repo=repo, policy=policy)
    system, *_, first, second, third = (message["content"] for message in requests[1]["messages"])
    assert system.endswith("AGENTS.md says:\nUse tabs.")
    assert ["No frameworks." in text for text in (system, first, second, third)] == [
        False,
        False,
        True,
        False,
    ]


def test_a_teacher_words_statements_and_solves_requests_but_may_not_give_the_fix_away(tmp_path):
    repo, out = write_shop(tmp_path / "shop"), tmp_path / "tasks.jsonl"

    def teacher(request):
        if "tools" in request:
            return completion(("terminal", {"command": "touch README"}), ("finish", {}))
        data = request["messages"][1]["content"]
        return completion(text=data if "test_total" in data else "The sum is off.")

    write(tmp_path, {"requests.jsonl": '{"request": "Add docs.", "check": "test -f README"}'})
    with endpoint(teacher) as (address, _):
        huerto.tasks_make(repo, out=out, kinds="body", teacher=address, requests=tmp_path / "requests.jsonl")
    request, *bodies = read_tasks(out)
    assert "README" in request.spec.solution and len(bodies) == 5
    for task in bodies:
        assert (task.statement == "The sum is off.") is not task.cluster.endswith("total")


def test_a_file_that_grows_too_large_stays_and_what_git_ignores_is_not_written(repo):
    write(repo, {"data.csv": "1\n", ".gitignore": "*.log\n", "old.log": "mine\n"})
    command = ("terminal", {"command": "seq 1500000 >> data.csv; echo a | tee new.log > old.log"})
    asked_for = ("edit", {"path": "wanted.log", "old": "", "new": "a"})
    with endpoint(in_turn(completion(command, asked_for), completion(("finish", {})))) as (policy, requests):
        assert huerto.agent("Go.", repo=repo, policy=policy, apply=True).written == ("wanted.log",)
    assert [(repo / name).read_text() for name in ("data.csv", "old.log")] == ["1\n", "mine\n"]
    assert "too large to keep: the change to data.csv" in requests[1]["messages"][-2]["content"]


def test_a_summary_keeps_every_request_and_each_guide_that_was_shown(repo):
    write(repo, {"web/AGENTS.md": "No frameworks.", "web/a.js": "a\n"})
    full = (400, {"error": "context length"})
    turns = [
        completion(("finish", {})),
        completion(("read", {"path": "web/a.js"})),
        full,
        completion(text="So far."),
    ]
    replies, follow_ups = iter([*turns, turns[0]]), iter(["Go on.", None])
    with endpoint(lambda request: next(replies)) as (policy, requests):
        huerto.agent("Keep the API.", repo=repo, policy=policy, follow_up=lambda work: next(follow_ups))
    system, user = (message["content"] for message in requests[-1]["messages"])
    assert "No frameworks." in system and all(text in user for text in ("Keep the API.", "Go on.", "So far."))


def test_a_follow_up_sees_the_ignored_files_that_the_agent_wrote_as_they_now_are(repo):
    write(repo, {".gitignore": "*.log\n", "private.log": "mine\n"})
    names, finish = ("kept.log", "changed.log", "removed.log"), completion(("finish", {}))
    creating = completion(*(("edit", {"path": name, "old": "", "new": "its\n"}) for name in names))
    looking, follow_ups = completion(("terminal", {"command": "grep . *.log"})), iter(["Look.", None])

    def follow_up(work):
        write(repo, {"changed.log": "mine\n"})
        (repo / "removed.log").unlink(missing_ok=True)
        return next(follow_ups)

    with endpoint(in_turn(creating, finish, looking, finish)) as (policy, requests):
        work = huerto.agent("Log.", repo=repo, policy=policy, confirm=lambda work: True, follow_up=follow_up)
    assert re.findall(r"\w+\.log:\w+", requests[-1]["messages"][-1]["content"]) == [
        "changed.log:mine",
        "kept.log:its",
    ]
    assert work.patch == ""


RECORDING = [("X-Huerto-Feedback", "1")]


def gateway(*completions, feedback_status=200):
    def answer(request):
        if "messages" not in request:
            return feedback_status, {}
        status, body = in_turn(*completions)(request)
        return status, body.replace("data: {", 'data: {"id": "r", ') if isinstance(body, str) else body | {
            "id": "r"
        }

    return answer


def feedback_in(requests):
    return [(request["id"], request["kept"]) for request in requests if request["path"] == "/v1/feedback"]


def test_a_gateway_is_told_the_share_of_the_whole_conversation_that_was_accepted(repo):
    notes, done = ("edit", {"path": "notes", "old": "", "new": "--\n" * 6}), ("finish", {})
    turns = gateway(completion(FIX, notes, done), completion(done), completion(done))
    answers, follow_ups = iter([False, ["shop.py"], True]), iter(["Why?", "Sure?", None])
    user = {"confirm": lambda work: next(answers), "follow_up": lambda work: next(follow_ups)}
    with endpoint(turns, RECORDING) as (policy, requests):
        huerto.agent("Fix it.", repo=repo, policy=policy, **user)
    assert feedback_in(requests) == [("r", 0), ("r", 0.25), ("r", 1)]
    assert requests[0]["episode"] and len({request["episode"] for request in requests}) == 1


@pytest.mark.parametrize(
    ("headers", "options"),
    [((), {"confirm": bool}), (RECORDING, {}), (RECORDING, {"apply": True, "confirm": bool})],
)
def test_no_feedback_goes_to_another_endpoint_or_without_a_judge(repo, headers, options):
    with endpoint(gateway(completion(FIX, ("finish", {}))), headers) as (policy, requests):
        assert huerto.agent("Fix it.", repo=repo, policy=policy, **options).patch
    assert feedback_in(requests) == []


def test_feedback_on_a_streamed_reply_that_fails_is_only_a_notice(repo):
    progress, notices = Progress(), []
    progress.say = notices.append
    turns = gateway(completion(FIX), streamed({"content": "Done."}), feedback_status=500)
    with endpoint(turns, RECORDING) as (policy, requests):
        huerto.agent(
            "Fix it.", repo=repo, policy=policy, confirm=bool, stream=len, progress=progress, max_turns=2
        )
    assert feedback_in(requests) == [("r", 1)] and "answered 500" in notices[-1]
    assert (repo / "shop.py").read_text() == SHOP
