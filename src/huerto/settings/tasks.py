"""How tasks are made, checked and converted."""

import posixpath
import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from huerto.settings.base import KINDS, Settings, Several
from huerto.types import Setup


class RepoSettings(Settings):
    """How a repository's tests run. Each task keeps these."""

    include: Several = []
    """A folder, file or pattern to make tasks from, by its path in the repository. May be repeated."""
    tests: Several = []
    """A path or an option for pytest. May be repeated. By default the tests under --include, or else all."""
    test_command: str = ""
    """In place of pytest, a shell command that runs the tests and writes JUnit XML to {junit}."""
    lint_command: str = ""
    """In place of ruff, a shell command. {paths} stands for what is to be linted."""
    service: Several = []
    """Started privately for each run: postgres, loopback, or a command that returns once it is ready."""
    env: Several = []
    """NAME=VALUE, for the tests and commands. The agent can read it, so give no secret. May be repeated."""

    @property
    def setup(self) -> Setup:
        return Setup(
            include=tuple(map(posixpath.normpath, self.include)),
            tests=tuple(part if part[0] == "-" else posixpath.normpath(part) for part in self.tests),
            test_command=self.test_command,
            lint_command=self.lint_command,
            services=tuple(self.service),
            env=tuple(self.env),
        )

    @field_validator("test_command")
    @classmethod
    def _writes_a_report(cls, command: str) -> str:
        if command and "{junit}" not in command:
            raise ValueError("it must write JUnit XML to {junit}, as `pytest --junitxml={junit}` does")
        return command

    @field_validator("env")
    @classmethod
    def _are_pairs(cls, pairs: list[str]) -> list[str]:
        if not all(re.match(r"[A-Za-z_]\w*=", pair) for pair in pairs):
            raise ValueError("write each as NAME=VALUE")
        return pairs


class TeacherSettings(Settings):
    teacher: str | None = Field(None, pattern=r"^https?://.+#.+")
    """URL#MODEL of an endpoint. It words statements and solves requests, or in `train` demonstrates."""
    teacher_key_env: str | None = None
    """The environment variable that holds the teacher's key."""


class MakerSettings(RepoSettings, TeacherSettings):
    kinds: Several = []
    """With commas between: bug (the default), several, body, history, lint, test, question, fact, or all."""
    max_test_seconds: float = Field(0.1, gt=0, le=3600)
    """A test that takes more processor time is left out."""

    @property
    def setup(self) -> Setup:
        return replace(super().setup, max_test_s=self.max_test_seconds)

    @property
    def chosen_kinds(self) -> tuple[str, ...]:
        return KINDS if "all" in self.kinds else tuple(self.kinds or KINDS[:1])

    @field_validator("kinds")
    @classmethod
    def _are_kinds(cls, given: list[str]) -> list[str]:
        kinds = [kind.strip() for some in given for kind in some.split(",")]
        if not {*kinds} <= {*KINDS, "all"}:
            raise ValueError(f"the kinds are {', '.join(KINDS)} and all")
        return kinds


class MakeSettings(MakerSettings):
    out: Path
    """The tasks file to write."""
    count: int | None = Field(None, ge=1)
    """At most this many tasks. By default, up to ten for each function."""
    seed: int = 0
    """Seeds the choice of bugs. The split does not depend on it."""
    requests: Path | None = None
    """JSON Lines of your own requests, each with a command that checks it."""
    keep_unproved: bool = False
    """Keep a request that has no solution, although nothing shows that its check can pass."""


class CheckSettings(Settings):
    count: int | None = Field(None, ge=1)
    """Check only the first so many tasks."""


class ImportSettings(Settings):
    out: Path
    """The tasks file to write."""
    format: Literal["auto", "swe-bench", "swe-smith", "harbor"] = "auto"
    """By default Harbor for a folder, SWE-bench for a row with a base_commit, else SWE-smith."""
    repos: Path | None = None
    """A git clone, or a folder of them. With it the tasks need no container."""


class ExportSettings(Settings):
    out: Path
    """A new file, or for Harbor a new folder."""
    format: Literal["swe-bench", "swe-smith", "harbor"]
    """The format to write."""
    image: str = Field("python:3.15", pattern=r"^\S+$")
    """The base image of the Dockerfile."""
