"""`search`: finds code by what it does."""

from huerto.tools.desk import Desk, Reply, Room, ToolError, View, normal_path
from huerto.tools.search.ranking import ranked

RESULTS = 5
_MAX_QUERY_CHARS = 2000


def search(room: Room, desk: Desk, query: str, path: str = ".") -> Reply:
    """Each result gets an equal share of the output."""
    if not query.strip() or len(query) > _MAX_QUERY_CHARS:
        raise ToolError(f"say in 1 to {_MAX_QUERY_CHARS} characters what the code does")
    rows, views = [], []
    for chunk in ranked(desk.workspace, query, room.embedding_model, normal_path(path))[:RESULTS]:
        rows.append(f"{chunk.path}:{chunk.lines.start + 1}-{chunk.lines.stop} {chunk.name}".rstrip())
        spare, lines = room.max_output_chars // RESULTS - len(rows[-1]), chunk.text.split("\n")
        count = sum((spare := spare - len(line) - 1) >= 0 for line in lines)
        rows += lines[:count] + ["..."] * (count < len(lines))
        views += [View(chunk.path, chunk.lines[:count])] * bool(count)
    return Reply("\n".join(rows) or "no match", tuple(views))
