"""Turns the names that users give into tools, harnesses and policies."""

import json
import os
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, fields, replace
from keyword import iskeyword
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx
from pydantic import TypeAdapter

from huerto.agents.harness import Harness
from huerto.agents.skills import Skill, read_skills
from huerto.errors import InputError
from huerto.policies.endpoint import EndpointPolicy
from huerto.progress import Progress
from huerto.settings import HarnessSettings, PolicySettings, TeacherSettings, reject_unknown
from huerto.store.files import whole
from huerto.store.run import HARNESS_FILE, Run
from huerto.tools.desk import Tool
from huerto.tools.functions import functions_in, tool_from
from huerto.tools.toolbox import TOOLS
from huerto.types import Policy, Syntax

if TYPE_CHECKING:
    from huerto.policies.local import LocalPolicy

_HARNESS = TypeAdapter(Harness)

Tools = Mapping[str, Tool]


@contextmanager
def open_tools(settings: HarnessSettings, functions: Sequence[Callable[..., Any]] = ()) -> Iterator[Tools]:
    """The user's own tools, by name."""
    found = [tool_from(f) for f in (*functions, *(f for name in settings.tool for f in functions_in(name)))]
    with ExitStack() as stack:
        for server in settings.mcp:
            from huerto.tools.servers import served_tools  # its library takes a second to import

            found += stack.enter_context(served_tools(server))
        names = [*TOOLS, *(tool.spec.name for tool in found)]
        for name in {name for name in names if names.count(name) > 1} - {*settings.without_tool}:
            raise InputError(
                f"Two tools are named {name!r}. Rename one, or leave both out with --without-tool."
            )
        yield {tool.spec.name: tool for tool in found}


def check_writable(path: Path, read: Callable[[Path], object], flag: str = "--out") -> None:
    """So that long work does not end with nowhere to go. Only a file that `read` takes is replaced."""
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if (path.exists() and not path.is_file()) or not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(
            f"{flag} {path} cannot be written as a file. Name a file in a folder that you can write."
        )
    if path.is_file() and any(map(Run.is_at, path.resolve().parents)):
        raise InputError(f"{flag} {path} is a part of a run, and stays as it is. Name another file.")
    try:
        if path.is_file() and path.stat().st_size:
            read(path)
    except InputError:
        raise InputError(
            f"{flag} {path} holds something else, and stays as it is. Name another file."
        ) from None


@dataclass(frozen=True)
class Weights:
    """What transformers should load, and the harness that it was trained in if huerto trained it."""

    name: str
    harness: Harness | None

    @classmethod
    def find(cls, name: str) -> "Weights":
        path = Path(name)
        if Run.is_at(path):
            with Run.open(path) as run:
                promoted = run.latest("promoted")
                if promoted is None:
                    raise InputError(
                        f"The run {name} has promoted no checkpoint yet. Wait for it, or --resume it."
                    )
                name = run.weights(promoted)
        elif path.exists():
            name = str(path.resolve())
        return cls(name, read_harness(path))

    @property
    def lora_rank(self) -> int:
        """0, unless the weights are an adapter."""
        path = Path(self.name, "adapter_config.json")
        return int(json.loads(path.read_bytes())["r"]) if path.is_file() else 0


def read_harness(folder: Path) -> Harness | None:
    path = folder / HARNESS_FILE
    try:
        return _HARNESS.validate_json(path.read_bytes()) if path.is_file() else None
    except ValueError as error:
        raise InputError(f"{path} is not a harness as huerto writes it: {error}") from None


def write_harness(folder: Path, harness: Harness) -> None:
    with whole(folder / HARNESS_FILE) as scratch:
        scratch.write_bytes(_HARNESS.dump_json(harness, indent=2))


def harness_for(
    settings: HarnessSettings, trained_in: Harness | None, syntax: Syntax, tools: Tools
) -> Harness:
    harness = trained_in if trained_in and trained_in.syntax == syntax else Harness.for_syntax(syntax)
    given = {f.name: value for f in fields(Harness) if (value := getattr(settings, f.name, None)) is not None}
    asked = {
        "--mask": settings.mask,
        "--parser": settings.parser == "lenient",
        "--rename-tool": settings.rename_tool,
    }
    if syntax == "native" and (flag := next(filter(asked.get, asked), None)):
        raise InputError(
            f"{flag} needs the compact syntax, and this policy uses its native one. Add --syntax compact."
        )
    closed, expected = settings.without_tool, [spec.name for spec in harness.user_tools]
    reject_unknown(closed, [*TOOLS, *tools, *expected], "--without-tool: ", "tool")
    # A model's folder never makes huerto run a program.
    if missing := [name for name in expected if name not in (*tools, *closed)]:
        raise InputError(
            f"The policy was trained with the tool {missing[0]!r}. Give it again, with --tool or --mcp, "
            f"or go without it: --without-tool {missing[0]}"
        )
    own = tuple(name for name in harness.tools if name not in closed)
    users = tuple(tool.spec for name, tool in tools.items() if name not in closed)
    renames = _renames(settings.rename_tool, harness, [*own, *(spec.name for spec in users)])
    given["agent"] = given.get("agent", "")
    given["skills"] = harness.skills if settings.skills is None else _skills(settings)
    if settings.skills and given["skills"] and given["agent"]:
        raise InputError("--skills go into huerto's prompt, and --agent has its own. Leave one of them out.")
    return replace(harness, **given, tools=own, user_tools=users, renames=renames)


def _skills(settings: HarnessSettings) -> tuple[Skill, ...]:
    return read_skills(settings.skills) if settings.skills and settings.skills != "none" else ()


def _renames(pairs: Sequence[str], harness: Harness, tools: Sequence[str]) -> tuple[tuple[str, str], ...]:
    given = {name.strip(): new.strip() for name, _, new in (pair.partition("=") for pair in pairs)}
    reject_unknown(given, tools, "--rename-tool: ", "tool")
    names = {name: (dict(harness.renames) | given).get(name, name) for name in tools}
    for name, new in given.items():
        if not (new.isidentifier() and new.isascii()) or iskeyword(new) or [*names.values()].count(new) > 1:
            raise InputError(
                f"--rename-tool {name}={new}: write NAME=NEW, where NEW is one word and no other tool's name."
            )
    return tuple((name, new) for name, new in names.items() if new != name)


def key_in(variable: str | None, flag: str) -> str | None:
    if (key := os.environ.get(variable, "").strip() if variable else None) == "":
        raise InputError(f"{flag} names {variable}, which is not set. Export the key in it.")
    return key


@asynccontextmanager
async def open_endpoint(
    address: str | None, key_variable: str | None, key_flag: str, syntax: Syntax = "native"
) -> AsyncIterator[Policy | None]:
    key = key_in(key_variable, key_flag)
    if not address:
        yield None
        return
    async with httpx.AsyncClient() as client:
        yield EndpointPolicy(client, address, syntax, key)


def open_teacher(settings: TeacherSettings, syntax: Syntax) -> AbstractAsyncContextManager[Policy | None]:
    return open_endpoint(settings.teacher, settings.teacher_key_env, "--teacher-key-env", syntax)


@asynccontextmanager
async def open_policy(
    settings: PolicySettings, tools: Tools, progress: Progress, stream: Callable[[str], None] | None = None
) -> AsyncIterator[tuple[Policy, Harness]]:
    """A turn that may be drawn again is not streamed."""
    if not settings.policy.startswith(("http://", "https://")):
        policy, harness = local_policy(Weights.find(settings.policy), settings, tools, progress)
        yield replace(policy, stream=None if harness.max_redraws and harness.temperature else stream), harness
        return
    if settings.mask:
        raise InputError("--mask needs huerto's own engine, and this policy is an endpoint. Leave it out.")
    key, syntax = key_in(settings.api_key_env, "--api-key-env"), settings.syntax or "native"
    # Each redraw would be another request, perhaps a paid one, and a rewind is of no use without them.
    plain = replace(Harness.for_syntax(syntax), mask=False, max_redraws=0, rewind=False)
    harness = harness_for(settings, plain, syntax, tools)
    async with httpx.AsyncClient() as client:
        yield (
            EndpointPolicy(client, settings.policy, syntax, key, None if harness.max_redraws else stream),
            harness,
        )


def local_policy(
    weights: Weights, settings: HarnessSettings, tools: Tools, progress: Progress
) -> tuple["LocalPolicy", Harness]:
    _skills(settings)  # a bad file is refused before the model loads
    # torch takes seconds to import, and only a local model needs it.
    from huerto.model.loading import load_model
    from huerto.policies.local import LocalPolicy

    syntax = settings.syntax or (weights.harness.syntax if weights.harness else None)
    model = load_model(weights.name, settings.dtype)
    if model.slow_reason:
        progress.say(
            f"{model.name} takes the slow path, one rollout at a time, because {model.slow_reason}. "
            "Its results are exact."
        )
    policy = LocalPolicy.of(model, syntax)
    harness = harness_for(settings, weights.harness, policy.chat.syntax, tools)
    return replace(policy, mask=harness.mask), harness
