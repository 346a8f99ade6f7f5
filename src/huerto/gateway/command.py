"""A user's agent program in the sandbox: what it is told, and what it may read."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from huerto.errors import InputError
from huerto.sandbox import Completed, Interpreter, Limits, Workspace, on_disk
from huerto.sandbox.sandbox import GATEWAY_URL
from huerto.settings.command_line import is_file, program_at
from huerto.suite.layout import top_level_names
from huerto.suite.site import Site, program_paths
from huerto.tools.desk import Room

_PLACEHOLDER = re.compile(r"\{(task|url)\}")
_PYTHON = re.compile(r"python[\d.]*")
_MAX_TASK_CHARS = 30_000  # the kernel limits an argument's bytes


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]  # any assignments, the program, and its arguments
    paths: tuple[Path, ...]  # that it may read

    @classmethod
    def of(cls, line: str, paths: Sequence[Path]) -> Command:
        words = shlex.split(line)
        program, *arguments = words[(at := program_at(words)) :]
        if not shutil.which(program):
            raise InputError(
                f"--agent: {program} is no program. Put it on the PATH, or give an executable's path."
            )
        for path in paths:
            if not path.exists():
                raise InputError(f"--agent-path {path} does not exist. Name a file or a folder.")
        files = [Path(word) for word in arguments if word.startswith("/") and is_file(word)]
        if _PYTHON.fullmatch(Path(program).name):  # it may be a shim, as pyenv's is
            words[at] = program = str(Interpreter.find(Path(program).parent, program).path)
        installed = program_paths(Path(program)) if Path(program).parent.name == "bin" else ()
        return cls(tuple(words), (Path(program), *installed, *files, *paths))

    def run(self, room: Room, key: str, limits: Limits) -> tuple[Completed, Workspace]:
        site, root = room.project.site, f"{GATEWAY_URL}/episodes/{key}"
        values = {"task": room.request[:_MAX_TASK_CHARS].replace("\0", ""), "url": f"{root}/v1"}
        words = [
            _PLACEHOLDER.sub(lambda found: values[found[1]], _own(word, site) or word) for word in self.words
        ]
        env = {
            **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), values["url"]),
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "none"),
            "ANTHROPIC_BASE_URL": root,
            "HUERTO_TASK": values["task"],
        }
        readable, hidden = _view(self, site)
        with on_disk(room.start) as folder:
            done = site.run_at(folder.path, ["env", *words], limits, readable, env, hidden)
            return done, folder.capture(room.start)


def _own(word: str, site: Site) -> str | None:
    """A file of the repository is taken from the task's copy, since the original holds the answer."""
    path = Path(word).resolve() if word.startswith("/") and is_file(word) else None
    name = (
        path.relative_to(site.base.origin).as_posix()
        if path and path.is_relative_to(site.base.origin)
        else ""
    )
    return f"./{name}" if name in site.base.entries else None


@cache
def _view(command: Command, site: Site) -> tuple[list[Path], list[Path]]:
    """What it may read, and what it may not: the repository holds the answers, and so do its copies."""
    if site.setup.image:
        raise InputError(f"--agent cannot run in the image {site.setup.image}. Use tasks that need no image.")
    origin, hidden = site.base.origin, [site.base.origin]
    readable = [path for path in command.paths if not _own(str(path), site)]
    for path in (path.resolve() for path in readable if path.is_dir()):
        if path.is_relative_to(origin) and any(
            (origin / name).is_relative_to(path) for name in site.base.paths
        ):
            raise InputError(
                f"--agent would read {path}, a part of the repository that may hold an answer. "
                "Leave it out: the program runs in a copy of the repository."
            )
    program = command.paths[0]
    pythons = [folder / "python" for folder in (program.parent, program.resolve().parent)]
    own = (p for p in pythons if (p.parent.parent / "pyvenv.cfg").exists())
    if python := program if _PYTHON.fullmatch(program.name) else next(own, None):
        interpreter = Interpreter.find(origin, python)
        readable += interpreter.readable
        hidden += [*interpreter.hidden, *interpreter.copies_of(top_level_names(site.base.paths, site.roots))]
    return readable, hidden
