"""Runs ruff, or a repository's own linter, on a workspace in the sandbox."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path

from ruff import find_ruff_bin

from huerto.sandbox import Completed, Limits, Workspace, open_sandbox, run_in
from huerto.sandbox.sandbox import Sandbox
from huerto.suite.site import Site

_LIMITS = Limits(timeout_s=60)
_COMMAND_LIMITS = Limits(timeout_s=120, memory_mb=4096)
_CHECK = ("check", "--no-cache", "--no-fix", "--no-fix-only", "--quiet", "--output-format=concise")


def findings(site: Site, workspace: Workspace, paths: Sequence[str], *options: str) -> list[str]:
    """A line for each. The repository's own ruff is used if its environment has one."""
    own = site.interpreter.path.parent / "ruff"
    ruff = own if own.exists() else Path(find_ruff_bin())
    sandbox = site.sandbox if isinstance(site.sandbox, Sandbox) else open_sandbox()
    argv = [str(ruff), *_CHECK, *options, "--", *paths]
    done, _ = run_in(
        sandbox, workspace, argv, readable=[ruff], env={"RAYON_NUM_THREADS": "2"}, limits=_LIMITS
    )
    if done.exit_code > 2:  # on code that is nested too deeply, for one
        return [f"ruff: it cannot read this code, and ends with status {done.exit_code}"]
    return done.output.strip().splitlines()


def command_lint(site: Site, workspace: Workspace, paths: Sequence[str]) -> Completed:
    words = shlex.join(f"./{path}" if path.startswith("-") else path for path in paths)
    return site.run(workspace, site.setup.lint_command.replace("{paths}", words), _COMMAND_LIMITS)[0]


def plain_findings(site: Site, workspace: Workspace, paths: Sequence[str]) -> list[str]:
    """Of a fixed set of rules, whatever the file's comments and the repository's configuration say."""
    return (
        findings(site, workspace, paths, "--isolated", "--ignore-noqa", "--select=B018,E7,E9,F")
        if paths
        else []
    )
