"""Reads Harbor task folders."""

from __future__ import annotations

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from huerto.errors import InputError
from huerto.tasks.files import read_tasks
from huerto.tasks.formats import Converted
from huerto.types import Harbor, Setup, Spec, Split, Task

OWN_ROW = "tests/huerto.jsonl"  # with it, an exported task needs no container
_UNSUPPORTED = ("mcp_servers", "healthcheck", "gpus", "tpu", "skills_dir")


class _Environment(BaseModel, extra="allow"):
    docker_image: str | None = None
    workdir: str | None = None
    env: dict[str, str] = {}


class _Verifier(BaseModel):
    timeout_sec: float = Field(default=600, gt=0)
    environment_mode: str | None = None
    environment: Any = None
    collect: Any = None


class _Metadata(BaseModel):
    split: Any = None


class _Config(BaseModel):
    environment: _Environment = _Environment()
    verifier: _Verifier = _Verifier()
    metadata: _Metadata = _Metadata()
    steps: list[Any] | None = None


def read_harbor(path: Path) -> Converted:
    """One task's folder, or a folder of them."""
    folders = [path] if (path / "task.toml").is_file() else sorted(p.parent for p in path.glob("*/task.toml"))
    if not folders:
        raise InputError(
            f"{path} has no task.toml, nor do its folders. Name a Harbor task, or a folder of them."
        )
    done = Converted()
    for folder in map(Path.resolve, folders):
        if (folder / OWN_ROW).is_file():
            done.tasks.extend(read_tasks(folder / OWN_ROW))
        elif isinstance(task := _task(folder), Task):
            done.tasks.append(task)
        else:
            done.skipped[folder.name] = task
    return done


def _task(folder: Path) -> Task | str:
    try:
        config = _Config.model_validate(tomllib.loads(_text(folder / "task.toml")))
    except ValidationError as errors:
        error = errors.errors()[0]
        key = ".".join(map(str, error["loc"]))
        raise InputError(f"{folder}/task.toml: {key} is {error['input']!r}. {error['msg']}.") from None
    except ValueError as error:
        raise InputError(f"{folder}/task.toml is not TOML: {error}. Correct it.") from None
    environment, verifier, files = config.environment, config.verifier, folder / "environment"
    if config.steps:
        return "has several steps"
    if (
        (files / "docker-compose.yaml").exists()
        or verifier.environment
        or verifier.environment_mode == "separate"
    ):
        return "needs several containers"
    if verifier.collect:
        return "needs verifier.collect"
    if needs := [key for key in _UNSUPPORTED if (environment.model_extra or {}).get(key)]:
        return f"needs {needs[0]}"
    if not (files / "Dockerfile").is_file() and (not environment.docker_image or any(files.glob("*"))):
        return "has no Dockerfile for its environment"
    if not (folder / "tests/test.sh").is_file():
        return "has no tests/test.sh"
    # Harbor fills ${NAME} from the host. No secret goes into a sandbox here, so only a default is taken.
    values = {
        name: re.sub(r"^\$\{\w+(?::-(.*))?\}$", r"\1", value) for name, value in environment.env.items()
    }
    setup = Setup(
        env=tuple(f"{name}={value}" for name, value in values.items()),
        image=environment.docker_image or str(files),
        workdir=environment.workdir or "",
    )
    statement = re.sub(
        r"\A(?:(?:<!--|#).*canary.*\n)+", "", _text(folder / "instruction.md"), flags=re.I
    ).strip()
    split: Split = config.metadata.split if config.metadata.split in ("train", "validation") else "held_out"
    spec = Spec("", goal=Harbor(str(folder), verifier.timeout_sec), setup=setup)
    return Task(folder.name, statement, spec, split, kind="harbor", lineage=("import:harbor",))


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {path}: {error}. A Harbor task needs it, in UTF-8.") from None
