"""Each repository opened once: its site at once, and its suite when something first needs the tests."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, Self, cast

from huerto.progress import Progress
from huerto.sandbox import Interpreter, Sandbox, open_sandbox
from huerto.suite.baseline import MissingModules
from huerto.suite.command import CommandSuite
from huerto.suite.environment import build_environment
from huerto.suite.memo import Memo
from huerto.suite.site import Site
from huerto.suite.suite import Suite
from huerto.types import Setup

AnySuite = Suite | CommandSuite

_MAX_AWAKE = 8  # repositories that keep their workers and folders
_PLAIN = Setup()


class Closable(Protocol):
    def close(self) -> None: ...


class Project:
    def __init__(self, site: Site, owner: Projects) -> None:
        self.site, self.base = site, site.base
        self._owner = owner
        self._suite: AnySuite | None = None
        self._lock = threading.Lock()

    @property
    def suite(self) -> AnySuite:
        with self._lock:
            self._suite = suite = self._suite or self._open()
        self._owner.wake(suite)
        return suite

    def build_environment(self) -> None:
        self._owner.progress.show("building an environment", 0)
        build_environment(self.site)
        self.site = replace(self.site, interpreter=Interpreter.find(self.base.origin))

    def close(self) -> None:
        with self._lock:
            if self._suite:
                self._suite.close()
            self._suite = None

    def _open(self) -> AnySuite:
        owner = self._owner
        if self.site.setup.test_command:
            return CommandSuite(self.site, owner.quick, owner.progress)
        try:
            return Suite(self.site, owner.quick, owner.progress)
        except MissingModules as error:
            offer = (
                f"{error.cause}\n{self.base.origin} has no environment. Build one? "
                "pip fetches its dependencies and runs its build, outside the sandbox."
            )
            may_ask = owner.build_env is None and owner.lacks_environment(self)
            if not (may_ask and owner.progress.confirm(offer)):
                raise
        self.build_environment()
        return Suite(self.site, owner.quick, owner.progress)


class Projects:
    """`quick` leaves out the failing, flaky and slow tests. With `build_env` None, the user is asked.

    `real_system` is the user's consent to environments that reach one.
    """

    def __init__(
        self,
        python: str | Path | None = None,
        sandbox: Sandbox | None = None,
        *,
        quick: bool = True,
        build_env: bool | None = False,
        progress: Progress | None = None,
        real_system: bool = False,
    ) -> None:
        self.quick, self.build_env, self.progress = quick, build_env, progress or Progress()
        self.python, self.sandbox, self.real_system = python, sandbox or open_sandbox(), real_system
        self._companions: dict[Callable[..., Any], Closable] = {}
        self._memo: Memo[Project] = Memo(1 << 30)
        self._opened: list[Project] = []
        self._awake: dict[AnySuite, None] = {}
        self._lock = threading.Lock()

    def __call__(self, repo: str | Path, setup: Setup = _PLAIN) -> Project:
        folder = str(Path(repo).resolve()) if repo else ""
        return self._memo.get((folder, setup), lambda: self._open(folder, setup))

    def companion[T: Closable](self, make: Callable[[Projects], T]) -> T:
        """The one thing of a higher layer that `make` builds for these projects. It is closed with them."""
        with self._lock:
            if make not in self._companions:
                self._companions[make] = make(self)
            return cast(T, self._companions[make])

    def lacks_environment(self, project: Project) -> bool:
        return not (self.python or project.site.setup.image or Interpreter.own(project.base.origin))

    def wake(self, suite: AnySuite) -> None:
        with self._lock:
            self._awake[suite] = self._awake.pop(suite, None)
            tired = list(self._awake)[:-_MAX_AWAKE]
            for each in tired:
                del self._awake[each]
        for each in tired:
            each.rest()

    def close(self) -> None:
        for each in (*self._opened, *self._companions.values()):
            each.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, folder: str, setup: Setup) -> Project:
        self._opened.append(project := Project(Site.open(folder, setup, self.python, self.sandbox), self))
        if self.build_env and self.lacks_environment(project):
            project.build_environment()
        return project
