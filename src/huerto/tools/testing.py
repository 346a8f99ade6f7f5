"""`test`: runs the repository's tests, and points to the code that the failing ones run most."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, pairwise
from textwrap import shorten as abridge

from huerto.errors import InputError
from huerto.suite import Report, Suspect
from huerto.tools.desk import Desk, Reply, Room, ToolError, View, shorten
from huerto.tools.symbols import Symbol, function_at

PASSED = "All tests pass."
LIKELIEST = "Likeliest lines:"

_CHARS_A_LINE = 100  # turns the limit on output into a limit on lines
_MAX_SUMMARY_CHARS = 160
_MAX_QUOTED = 3
_MAX_OTHERS = 2
_CLOSE = 0.9  # of the best suspect's score


def test(room: Room, desk: Desk) -> Reply:
    """The first failure is traced to a function. After it, a run stops at the first test that fails."""
    try:
        suite = room.project.suite
    except InputError as error:
        raise ToolError(f"the tests cannot run: {error}") from None
    first = desk.failing or [
        id for id in suite.tests if f"{id} " in room.request or room.request.endswith(id)
    ]
    check = suite.check(desk.workspace, first=first, locate=not desk.failing)
    if check.report.ok:
        return Reply(PASSED, desk=replace(desk, failing=()), passed=True)
    text = shorten(_failure(check.report, room.request), room.max_output_chars)
    if desk.failing and desk.failing[0] not in check.report.failed and check.report.failed:
        # The first failure is mended. This one may be another bug's, in code that has not been shown.
        check = suite.check(desk.workspace, first=check.report.failed, locate=True)
        best = check.suspects[0] if check.suspects else None
        if best is None or any(view.path == best.path and best.line - 1 in view.lines for view in desk.views):
            return Reply(text)
        desk = replace(desk, failing=())
    code, views = _suspects(desk, check.suspects, room.max_output_chars)
    return Reply(text + code, views, replace(desk, failing=desk.failing or tuple(check.report.failed)))


def _failure(report: Report, request: str) -> str:
    """Tokens are dear, so what the request has said is not said again."""
    if report.broken or not report.failed:
        absent = (f"{test} is {o.status}" for test, o in report.outcomes.items() if o.status != "passed")
        return f"Failed: {report.broken or ('the tests ran too long' if report.timed_out else next(absent))}"
    id = report.failed[0]
    output = report.outcomes[id].output or (
        "it ran too long" if report.timed_out else report.outcomes[id].status
    )
    if f"{id} " not in request:
        return f"{id} fails:\n{output}"
    news = [line for line in output.split("\n") if line not in request.split("\n")]
    return "\n".join(["Failed:", *news]) if news else "Failed as reported."


def _suspects(desk: Desk, suspects: Sequence[Suspect], max_chars: int) -> tuple[str, tuple[View, ...]]:
    """The likeliest function's code and lines, and the names of its closest rivals."""
    functions: dict[tuple[str, Symbol], list[int]] = {}
    for suspect in suspects:
        if suspect.score < _CLOSE * suspects[0].score:
            break
        with suppress(ToolError):
            if symbol := function_at(desk.text(suspect.path), suspect.line - 1):
                functions.setdefault((suspect.path, symbol), []).append(suspect.line - 1)
    if not functions:
        return "", ()
    (path, symbol), *others = functions
    top = functions[path, symbol][:_MAX_QUOTED]
    lines = desk.lines(path)
    code = [i for i in range(symbol.header, symbol.lines.stop) if i not in symbol.docstring]
    nearest = sorted(code, key=lambda i: (i != symbol.header, i not in top, abs(i - top[0])))
    kept: list[int] = []
    for index in nearest[: max(max_chars // _CHARS_A_LINE, 1 + _MAX_QUOTED)]:
        if (max_chars := max_chars - len(lines[index])) >= 0:
            kept.append(index)
    rows = {i: lines[i] for i in kept}
    if symbol.docstring:
        opening = lines[symbol.docstring.start]
        indent = opening[: len(opening) - len(opening.lstrip())]
        rows[symbol.docstring.start] = (
            f'{indent}"""{abridge(symbol.summary, _MAX_SUMMARY_CHARS, placeholder="...")}"""'
        )
    for before, index in pairwise(code):
        if before in kept and index not in kept:
            rows[index] = "..."
    text = "".join(f"\n{rows[i]}" for i in sorted(rows) if rows[i].strip())
    rivals = "".join(f"\nOr {other.name} in {where}" for where, other in others[:_MAX_OTHERS])
    # Quoted last, since a small model does not heed a mark in the listing.
    quoted = [lines[i].strip() for i in top if i in kept and len(top) < len(code) - 1]
    hint = "\n".join(["", LIKELIEST, *quoted]) if quoted else ""
    runs = (list(run) for _, run in groupby(enumerate(sorted(kept)), key=lambda pair: pair[1] - pair[0]))
    views = tuple(View(path, range(run[0][1], run[-1][1] + 1)) for run in runs)
    return f"\nSuspect, in {path}:{text}{rivals}{hint}", views
