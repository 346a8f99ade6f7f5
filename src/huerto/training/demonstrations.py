"""Reference fixes, played through the real harness by a script that uses only what it is shown."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from huerto.agents.arena import Arena
from huerto.chat.template import Chat
from huerto.envs.fixes import FINISH, TEST, UNDO, Fix, is_shown, random_fixes
from huerto.errors import passing_over_faults
from huerto.policies.scripted import ScriptedPolicy
from huerto.rewards.tries import tries
from huerto.tasks.wrappers import bare, has_world
from huerto.tools.testing import PASSED
from huerto.types import Call, Episode, Lint, Message, Offer, Policy, Task, ToolSpec, Turn

# Rewrites a turn that a demonstration is about to take into one or more, all of which are taught.
Detours = Callable[[Sequence[Call], random.Random], Sequence[Sequence[Call]]]


@dataclass(frozen=True)
class Demonstration:
    episode: Episode
    wrong_turns: frozenset[int]  # there to be recovered from, not to be copied


async def demonstrate(
    arena: Arena, chat: Chat, task: Task, wrong_tries: int, label: str, detours: Detours | None = None
) -> Demonstration | None:
    """None if the tools never lead to the fault, or the fix does not pass."""
    if has_world(task):
        return await _show_solution(arena, chat, task, label)
    task = bare(task)
    desk, fixes = arena.env(task).desk, arena.fixes(task)
    if not fixes or (opening := _opening(task, fixes[0])) is None:
        return None
    if not {call.name for call in (*opening, fixes[0].call, TEST, UNDO, FINISH)} <= {*arena.harness.tools}:
        return None
    dice, left = random.Random(f"{label}/{task.id}"), list(fixes)
    wrong_calls: list[Call] = []
    plan = detours or (lambda calls, _: [calls])
    pending = [list(turn) for turn in plan(opening, dice)]
    made: list[Call] = []

    def script(messages: Sequence[Message], offer: Offer) -> list[Call]:
        if messages[-1].text == PASSED or not left:
            return [FINISH]
        if wrong_calls and wrong_calls[-1] in made[-2:]:
            return [UNDO]
        if not (shown := [fix for fix in left if is_shown(fix, offer)]):
            named = [(fix.path, fix.function.name) for fix in left if fix.function]
            leads = [(path, name) for path, name in named if f"Or {name} in {path}" in messages[-1].text]
            reads = [Call("read", {"path": path, "part": name}) for path, name in dict.fromkeys(leads)]
            return reads if reads and "read" in arena.harness.tools else [FINISH]
        if len(wrong_calls) < wrong_tries and opening == [TEST] and shown[0].function:
            changes = (f for f in random_fixes(desk, shown[0].path, shown[0].function) if is_shown(f, offer))
            if options := [f.call for f in changes if f.call not in (shown[0].call, *wrong_calls)]:
                wrong_calls.append(dice.choice(options))
                return [wrong_calls[-1], TEST]
        left[:] = [fix for fix in left if fix not in shown]
        return [*(fix.call for fix in shown), TEST]

    def paced(messages: Sequence[Message], offer: Offer) -> list[Call] | str:
        """Some templates take one call a turn."""
        if offer.prose:
            notes = [f"{fix.path} has: {fix.old}" for fix in left if is_shown(fix, offer)]
            return "\n".join([*notes, *([task.spec.fact.text] if task.spec.fact else ())]) or "It is fixed."
        pending[:] = pending or map(list, plan(script(messages, offer), dice))
        made.extend(calls := [pending[0].pop(0) for _ in pending[0][: chat.max_calls]])
        pending[:] = filter(None, pending)
        return calls

    [episode] = await arena.play(ScriptedPolicy(paced, chat), task, 1, label)
    wrong = {n for n, turn in enumerate(episode.turns) for call in wrong_calls if _makes(turn.calls, call)}
    clean = not any(message.refused for message in episode.messages)
    edits = [n for n, turn in enumerate(episode.turns) if any(call.name == "edit" for call in turn.calls)]
    if not (episode.success and clean) or wrong & set(edits[-1:]):
        return None
    return Demonstration(episode, frozenset(wrong))


async def _show_solution(arena: Arena, chat: Chat, task: Task, label: str) -> Demonstration | None:
    win = None
    with passing_over_faults():
        win = await arena.win(task)
    if win is None:
        return None
    moves = iter(win.moves)
    script = ScriptedPolicy(lambda _, offer: "It goes well." if offer.prose else next(moves, "Done."), chat)
    [episode] = await arena.play(script, task, 1, label)
    return Demonstration(episode, frozenset()) if episode.success else None


def _opening(task: Task, fix: Fix) -> list[Call] | None:
    """The first turn, from what the statement says. None where only a teacher could show the way."""
    goal, fact = task.spec.goal, task.spec.fact
    if isinstance(goal, Lint) and (line := re.search(r":(\d+):\d+: ", task.statement)):
        return [Call("read", {"path": goal.path, "part": f"{max(int(line[1]) - 2, 1)}-{int(line[1]) + 2}"})]
    if fact and fact.cues and fix.function and not goal:
        question = Call("ask", {"question": f"What is the exact {fact.cues[0]}?"})
        return [question, Call("read", {"path": fix.path, "part": fix.function.name})]
    return None if goal or fact else [TEST]


async def demonstrate_by(teacher: Policy, arena: Arena, task: Task, label: str) -> Demonstration | None:
    """None if the teacher fails. Its refused calls, and edits that it took back, are not to be copied."""
    [episode] = await arena.play(teacher, task, 1, label)
    wrong, number = {each.turn for each in tries(episode) if not each.stayed}, -1
    for message in episode.messages:
        number += message.role == "assistant"
        if message.refused or (message.turn and not (message.calls or message.turn.is_summary)):
            wrong.add(number)
    return Demonstration(episode, frozenset(wrong)) if episode.success else None


def correct(episode: Episode, fixes: Sequence[Fix], chat: Chat, specs: Sequence[ToolSpec]) -> list[Turn]:
    """For each try that failed, the turn that should have been taken there, if its fault had been shown."""
    starts = [index for index, message in enumerate(episode.messages) if message.turn]
    turns = []
    for each in tries(episode) if fixes else ():
        seen = [message for message in episode.messages[: starts[each.turn]] if message.role == "tool"]
        if (each.stayed and episode.success) or any(message.calls[0].name == "terminal" for message in seen):
            continue
        if seen and seen[-1].text == PASSED:
            calls = [FINISH]
        elif each.edits_before == 1 and not any(_makes(m.calls, fix.call) for m in seen for fix in fixes):
            calls = [UNDO]
        elif not each.edits_before and all(any(fix.old in message.text for message in seen) for fix in fixes):
            calls = [*(fix.call for fix in fixes), TEST]
        else:
            continue
        if {call.name for call in calls} <= {spec.name for spec in specs}:
            turns.append(Turn("", context=episode.turns[each.turn].context, ids=chat.write(calls, specs)))
    return list(dict.fromkeys(turns))


def habits(episode: Episode) -> list[Turn]:
    """Its first undo of a failed try, and the finish of a success. Taught only edits, a policy loses both."""
    after_failure = (now.turn for before, now in pairwise(episode.messages) if before.text != PASSED)
    undos = [turn for turn in after_failure if turn and turn.only_calls("undo")]
    last = episode.turns[-1:] if episode.success and episode.turns[-1].only_calls("finish") else ()
    return [*undos[:1], *last]


def _makes(calls: Sequence[Call], edit: Call) -> bool:
    return any(call.arguments == edit.arguments for call in calls)
