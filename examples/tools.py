"""Tools of your own: huerto agent "REQUEST" --policy POLICY --tool examples/tools.py"""

from typing import Annotated

from pydantic import Field

from huerto.sandbox import Workspace


def longest_files(workspace: Workspace, count: Annotated[int, Field(ge=1, le=20)] = 3) -> dict[str, int]:
    """Name the Python files that have the most lines."""
    lines = {path: workspace.read(path).count(b"\n") for path in workspace.paths() if path.endswith(".py")}
    return dict(sorted(lines.items(), key=lambda file: -file[1])[:count])
