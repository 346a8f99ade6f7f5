"""Wrappers as data: read, written, and said in words. `huerto.envs` carries them out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from huerto.chat.wire import call_words
from huerto.types import (
    Budget,
    Chain,
    Choose,
    Close,
    Contract,
    Cut,
    Delay,
    Flaky,
    Hide,
    Hint,
    Hook,
    Require,
    Stage,
    Task,
    World,
    Wrapper,
)

Nest = tuple[Wrapper, ...]  # innermost first
MAX_WRAPPERS = 64  # of a task, with those of the tasks that it chains

_ONE = TypeAdapter[Stage | Contract](
    Annotated[Stage | Contract, Field(discriminator="type")],
    config=ConfigDict(extra="forbid", allow_inf_nan=False),
)


def wrapper_from(data: object) -> Stage | Contract:
    """Raises ValueError, with the rule."""
    try:
        wrapper = _ONE.validate_python(data)
    except ValidationError as errors:
        error = errors.errors()[0]
        rule = error["msg"].replace("valid tuple", "list").replace("keyword argument", "field")
        raise ValueError(f"In a wrapper, {'.'.join(map(str, error['loc']))}: {rule}") from None
    match wrapper:
        case Budget(most=number) | Cut(max_chars=number) if number < 1:
            raise ValueError(f"A {wrapper.type} of {number} allows nothing. Give 1 or more")
        case Flaky(rate=rate) if not 0 < rate < 1:
            raise ValueError(f"A flaky tool's rate is {rate}, and must be between 0 and 1")
        case Stage(moves=()) | Choose(options=()) | Hide(containing="") | Hint(text=""):
            raise ValueError(f"The {wrapper.type} is empty. Fill it in, or remove it")
        case Hook(source) if not re.search(r"\b(block|observe|ends|closed)\b", source):
            raise ValueError("The hook does nothing. Define block, observe, ends or closed")
    return wrapper


def data_of(wrapper: Stage | Contract) -> dict[str, Any]:
    return {"type": wrapper.type, **_ONE.dump_python(wrapper, mode="json", exclude_defaults=True)}


def wrapped(task: Task, nest: Sequence[Wrapper]) -> Task:
    return replace(task, spec=replace(task.spec, wrappers=(*task.spec.wrappers, *nest)))


def bare(task: Task) -> Task:
    return replace(task, spec=replace(task.spec, wrappers=()))


def links(task: Task) -> Iterator[Task]:
    """Itself, and every task that it chains."""
    yield task
    for chain in (wrapper for wrapper in task.spec.wrappers if isinstance(wrapper, Chain)):
        for each in chain.then:
            yield from links(each)


def repositories(tasks: Sequence[Task]) -> list[Task]:
    """Those that are in a repository, chained ones too."""
    return [link for task in tasks for link in links(task) if not link.spec.world]


def worlds_in(task: Task) -> list[World]:
    return [link.spec.world for link in links(task) if link.spec.world]


def has_world(task: Task) -> bool:
    return bool(worlds_in(task))


def moves_start(task: Task) -> bool:
    """Whether the task's own reference is no longer the whole way to a win."""
    return any(isinstance(wrapper, Stage | Chain) for wrapper in task.spec.wrappers)


def in_words(wrapper: Wrapper) -> str:
    tool = wrapper.tool if isinstance(wrapper, Hide | Cut | Hint) else ""
    seen = {"": "every observation", "request": "the request"}.get(tool, f"the result of {tool}")
    match wrapper:
        case Stage(moves, shown):
            calls = "; ".join(call_words(call) for turn in moves for call in turn)
            return f"It starts after {'' if shown else 'these unseen calls: '}{calls}."
        case Chain(then):
            return f"It goes on to {', '.join(task.id for task in then)}, and all must be won."
        case Close(name):
            return f"The tool {name} is closed."
        case Hide(containing, _, onward):
            return f"In {seen}, a line with {containing!r} is hidden{', and all after it' * onward}."
        case Cut(max_chars):
            return f"{seen.capitalize()} is cut to {max_chars} characters."
        case Delay(name):
            return f"The result of {name} comes a turn late."
        case Budget(most, name):
            return f"{name} may be called {most} times." if name else f"It ends after turn {most}."
        case Require(check, before):
            return f"{before} is refused unless {check} has just run."
        case Flaky(name, rate):
            return f"{rate:.0%} of the calls to {name} fail."
        case Hint(text):
            return f"{seen.capitalize()} adds: {text}"
        case Choose(options):
            return f"The agent is told to choose from: {'; '.join(map(call_words, options))}."
        case Hook(_, about):
            return f"A hook: {about}"
