"""A task that is longer than the context is solved through summaries, which are trained like any turn."""

import asyncio
import re
from dataclasses import replace

import pytest
from parts import completion, endpoint, tiny_model, tokenizer
from repos import write

import huerto
from huerto.agents.trajectories import chat_rows
from huerto.chat.template import Chat
from huerto.learner.examples import reinforce
from huerto.learner.learner import Learner
from huerto.policies.local import LocalPolicy
from huerto.policies.scripted import ScriptedPolicy
from huerto.rewards.tries import advantages
from huerto.training.demonstrations import demonstrate
from huerto.types import Answer, Call, Spec, Task

CONTEXT, FILES = 600, 6
NOTES = {f"{n}.txt": "Nothing of note here.\n" * 20 + f"word{n}=w{n * 7}\n" for n in range(FILES)}


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    words = tuple(f"w{n * 7}" for n in range(FILES))
    return Task(
        "words",
        "Collect the words.",
        Spec(str(write(tmp_path_factory.mktemp("a"), NOTES)), goal=Answer(words)),
    )


def collect(texts, is_summary):
    """It has no memory: it knows only what its context holds."""
    known = dict(re.findall(r"word(\d)=(\w+)", "\n".join(texts)))
    if is_summary:
        return " ".join(f"word{n}={word}" for n, word in known.items())
    missing = [n for n in range(FILES) if str(n) not in known]
    return (
        ("read", {"path": f"{missing[0]}.txt"})
        if missing
        else ("finish", {"summary": ",".join(known.values())})
    )


def collector(chat, forgets=False):
    def script(messages, offer):
        reply = collect([message.text for message in messages], offer.prose)
        return ("" if forgets else reply) if offer.prose else [Call(*reply)]

    return ScriptedPolicy(script, chat, CONTEXT)


def play(arena, task, policy, label="a", **changes):
    arena = replace(arena, harness=replace(arena.harness, **changes))
    return asyncio.run(arena.play(policy, task, 1, label))[0]


def test_it_is_solved_through_summaries_whose_tokens_get_the_episodes_reward(arena, task):
    chat = Chat(tokenizer(), [2])
    assert play(arena, task, collector(chat), max_summaries=0).ended == "context full"
    won, lost = (play(arena, task, collector(chat, forgets), str(forgets)) for forgets in (False, True))
    summaries = [n for n, turn in enumerate(won.turns) if turn.is_summary]
    assert (won.success, lost.success) == (True, False) and summaries
    assert max(len(turn.context + turn.ids) for turn in won.turns) <= CONTEXT
    gains = advantages([won, lost])[won.id]
    rows = reinforce(won, gains, 1.0)
    assert len(rows) == len(summaries) + 1 and sum(len(row.ids) for row in rows) > CONTEXT
    for row, number in zip(rows, summaries, strict=False):
        count = len(won.turns[number].ids)
        assert row.ids[-count:] == won.turns[number].ids
        assert {*row.advantages[-count:]} == {won.reward - (won.reward + lost.reward) / 2} and {
            *row.policy_weights[-count:]
        } == {1}
    parts = list(chat_rows([won], arena.harness, [task]))
    assert len(parts) == len(rows) and "word0=w0" in parts[-1]["messages"][1]["content"]


def test_a_real_models_summary_is_unmasked_and_the_learner_agrees_on_it(arena, task):
    policy = LocalPolicy.of(model := tiny_model(), mask=True)
    limits = {"max_turn_tokens": 24, "max_summary_tokens": 8, "max_turns": 4, "max_stuck_turns": 9}
    episode = play(arena, task, policy, context_tokens=230, max_redraws=0, tools=("read", "ls"), **limits)
    summaries = [turn for turn in episode.turns if turn.is_summary]
    assert summaries and all(turn.grammar is None and not turn.calls for turn in summaries)
    gains = [float(turn.is_summary) for turn in episode.turns]
    step = Learner(model).update(reinforce(episode, gains, 1.0), 1e-3)
    assert step.max_gap < 1e-4 and step.gradient_norm > 0


def test_a_demonstration_can_hold_a_summary(arena, wrong_total):
    tight = replace(arena, harness=replace(arena.harness, context_tokens=340))
    shown = asyncio.run(demonstrate(tight, Chat(tokenizer(), [2]), wrong_total, 0, "a"))
    assert shown.episode.success and any(turn.is_summary and turn.ids for turn in shown.episode.turns)


def test_an_endpoint_that_says_its_context_is_full_is_asked_for_a_summary(task):
    def answer(request):
        texts = [message["content"] for message in request["messages"]]
        if sum(map(len, texts)) > 1300:
            return 400, {"error": {"message": "This model's maximum context length is exceeded."}}
        reply = collect(texts, request.get("tool_choice") == "none")
        return completion(text=reply) if isinstance(reply, str) else completion(reply)

    with endpoint(answer) as (policy, _):
        work = huerto.agent(task.statement, repo=task.spec.repo, policy=policy)
    assert {*work.answer.split(",")} == {*task.spec.goal.items}
