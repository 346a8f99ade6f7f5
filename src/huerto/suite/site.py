"""Where a repository's code runs: its sandbox, interpreter, import path and services."""

from __future__ import annotations

import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from huerto.errors import HuertoError, InputError
from huerto.sandbox import Base, Completed, Container, Interpreter, Limits, Sandbox, Workspace, on_disk
from huerto.sandbox.listing import within
from huerto.sandbox.view import View
from huerto.suite.layout import import_roots, is_test_module, looks_like_test_file, top_level_names
from huerto.suite.services import Services
from huerto.types import Setup


@dataclass(frozen=True, eq=False)
class Site:
    base: Base
    interpreter: Interpreter
    sandbox: Sandbox | Container
    setup: Setup

    @classmethod
    def open(cls, repo: str | Path, setup: Setup, python: str | Path | None, sandbox: Sandbox) -> Site:
        """With an image and no folder, the repository is the image's working folder."""
        if setup.image and setup.services:
            raise InputError(
                f"Services cannot start in the image {setup.image}. Start them in its test command."
            )
        container = Container.open(setup.image, setup.workdir) if setup.image else None
        if container and not repo:
            base = Base.snapshot(container.unpack(), ignored=True)
        elif setup.commit:
            base = Base.at_commit(Path(repo), setup.commit)
        else:
            base = Base.snapshot(Path(repo), setup.scope)
        for flag, parts in (("--include", setup.include), ("--tests", setup.tests)):
            for part in (part for part in parts if not part.startswith("-")):
                if not any(within(path, [part.partition("::")[0]]) for path in base.paths):
                    raise InputError(
                        f"{flag} {part} matches no file of {base.origin}. Give a path from its root."
                    )
        site = cls(base, Interpreter.find(base.origin, python), container or sandbox, setup)
        if not container:
            site._check_import_path()
        return site

    @cached_property
    def services(self) -> Services:
        return (
            Services.of(self.setup.services, self.sandbox)
            if isinstance(self.sandbox, Sandbox)
            else Services()
        )

    @cached_property
    def roots(self) -> list[str]:
        """Where imports start within the repository."""
        return [entry for entry in self.import_path if not Path(entry).is_absolute()]

    @cached_property
    def import_path(self) -> list[str]:
        """The repository's roots, an editable install's paths, and then the user's PYTHONPATH.

        What lies in the repository is relative to it, so that it moves to each workspace.
        """
        origin = self.base.origin
        editable = [p.resolve() for p in self.interpreter.hidden if p.resolve().is_relative_to(origin)]
        roots = (path.relative_to(origin).as_posix() for path in editable)
        listed = [root for root in roots if any(path.startswith(f"{root}/") for path in self.base.paths)]
        entries = self._given.get("PYTHONPATH", "").split(os.pathsep)
        paths = [(origin / entry).resolve() for entry in entries if entry]
        given = [str(path.relative_to(origin) if path.is_relative_to(origin) else path) for path in paths]
        return list(dict.fromkeys([*import_roots(self.base.paths), *listed, *given]))

    @cached_property
    def readable(self) -> tuple[Path, ...]:
        setup = self.setup
        programs = self._programs([setup.test_command, setup.lint_command, *setup.services])
        return (*self.interpreter.readable, *programs, *self.services.readable, *self.base.dependencies)

    @cached_property
    def hidden(self) -> tuple[Path, ...]:
        copies = self.interpreter.copies_of(top_level_names(self.base.paths, self.roots))
        return (*self.interpreter.hidden, *copies)

    @cached_property
    def test_paths(self) -> list[str]:
        """By default, the tests in the included folders if there are any."""
        if given := [part for part in self.setup.tests if not part.startswith("-")]:
            return given
        tests = list(filter(is_test_module, self.base.paths))
        return [part for part in self.setup.include if any(path.startswith(f"{part}/") for path in tests)]

    def is_included(self, path: str) -> bool:
        """Whether tasks may be made from this file."""
        return within(path, self.setup.include or ["."]) and not looks_like_test_file(path)

    def environment(self, folder: Path, *first: Path) -> dict[str, str]:
        """The variables of a command in `folder`. `first` goes ahead of the repository on the import path."""
        if isinstance(self.sandbox, Container):
            return self._given
        import_path = os.pathsep.join(map(str, [*first, *(folder / entry for entry in self.import_path)]))
        return {**self.services.env, **self._given, "PYTHONPATH": import_path}

    def run(self, workspace: Workspace, command: str, limits: Limits) -> tuple[Completed, Workspace]:
        """Run a shell command beside fresh services. Also returns the workspace that it leaves."""
        with on_disk(workspace) as folder:
            done, after = self.run_at(folder.path, command, limits), folder.capture(workspace)
            if lost := folder.too_large:
                more = f" and {len(lost) - 1} more files" * (len(lost) > 1)
                done = replace(
                    done, output=f"{done.output}[too large to keep: the change to {lost[0]}{more}]\n"
                )
            return done, after

    def run_at(
        self,
        folder: Path,
        command: str | list[str],
        limits: Limits,
        readable: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
        hidden: Sequence[Path] = (),
    ) -> Completed:
        argv, mark = ["sh", "-c", command] if isinstance(command, str) else command, secrets.token_hex(8)
        if start := self.services.script:
            log = '"$TMPDIR/services.log"'
            argv = [
                "sh",
                "-c",
                f'{{ {start}; }} > {log} 2>&1 && exec "$@"; echo {mark}; cat {log}',
                "sh",
                *argv,
            ]
        done = self.sandbox.run(
            argv,
            folder,
            readable=[*self.readable, *readable],
            hidden=[*self.hidden, *hidden],
            env={**self.environment(folder), **(env or {})},
            limits=replace(limits, loopback=bool(start)),
        )
        if done.output.startswith(mark):
            raise HuertoError(f"A service did not start: {done.output.removeprefix(mark).strip()}")
        return done

    @property
    def _given(self) -> dict[str, str]:
        return dict(pair.partition("=")[::2] for pair in self.setup.env)

    def _check_import_path(self) -> None:
        """A tasks file can set a variable, so a variable opens no folder to the sandbox."""
        origin = self.base.origin
        for path in map(Path, self.import_path):
            if path.is_absolute() and path.exists():
                view = View.of(origin, origin, self.interpreter.readable, self.interpreter.hidden, False)
                if not view.shows(path):
                    raise InputError(
                        f"--env PYTHONPATH names {path}, which is outside {origin} and closed to commands. "
                        f"Install it for {self.interpreter.path}, or list it in a .pth file there."
                    )

    def _programs(self, commands: Sequence[str]) -> Iterator[Path]:
        """What the commands name on the user's PATH and outside the system's folders, such as nvm's node."""
        for word in dict.fromkeys(re.findall(r"(?<![^\s;&|(])[\w.+-]+(?![^\s;&|)])", " ".join(commands))):
            if (found := shutil.which(word)) and not (self.interpreter.path.parent / word).exists():
                yield from program_paths(Path(found).absolute())


def program_paths(program: Path) -> Iterator[Path]:
    """What must be readable for an installed program to run."""
    prefix = program.parent.parent
    if prefix in (Path.home(), Path.home() / ".local"):  # these hold much else
        yield program
    elif not prefix.is_relative_to("/usr") and prefix != Path("/"):
        yield from (program.parent, prefix / "lib")
