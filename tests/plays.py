"""Scripted episodes, through the real loop, tools and verifier."""

import asyncio
from dataclasses import replace

from huerto.policies.scripted import ScriptedPolicy
from huerto.types import Call

ASK = Call("ask", {"question": "What now?"})
BROKEN = Call("edit", error="write one whole call")


def finish(summary):
    return Call("finish", {"summary": summary})


def edit(old, new, path="shop.py"):
    return Call("edit", {"path": path, "old": old, "new": new})


def play(arena, task, *turns, chat=None, **changes):
    """It finishes after its turns. `changes` are to the arena."""
    pending = iter(turns)
    policy = ScriptedPolicy(lambda *_: next(pending, [Call("finish")]), chat)
    harness = replace(arena.harness, max_stuck_turns=99, max_redraws=0)
    return asyncio.run(replace(arena, harness=harness, **changes).play(policy, task, 1, "x"))[0]
