"""`lint`."""

from huerto.suite.linter import command_lint, findings
from huerto.tools.desk import Desk, Reply, Room, ToolError, normal_path, shorten

CLEAN = "No findings."


def lint(room: Room, desk: Desk, path: str = "") -> Reply:
    """By default the files that the agent has changed, or else all. What a linter rewrites is not kept."""
    site, workspace = room.project.site, desk.workspace
    paths = (
        [normal_path(path)] if path else [p for p in workspace.differing(room.start) if workspace.exists(p)]
    )
    if path and paths != ["."] and not any(f"{p}/".startswith(f"{paths[0]}/") for p in workspace.paths()):
        raise ToolError(f"no file or folder {path}; use ls")
    if site.setup.lint_command:
        done = command_lint(site, workspace, paths or ["."])
        status = "[timed out]" if done.timed_out else f"[exit {done.exit_code}]"
        return Reply(f"{shorten(done.output.strip(), room.max_output_chars)}\n{status}".lstrip())
    if path and workspace.exists(paths[0]) and not path.endswith((".py", ".pyi")):
        raise ToolError(f"{path} is not Python, and there is no linter for it")
    python = paths if path else [each for each in paths if each.endswith((".py", ".pyi"))]
    found = findings(site, workspace, python or ["."], "--force-exclude")
    return Reply(shorten("\n".join(found), room.max_output_chars) or CLEAN)
