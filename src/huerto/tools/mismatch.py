"""Says why an edit's old text is not in a file, and shows what comes nearest."""

from collections import Counter
from contextlib import suppress
from difflib import SequenceMatcher

from huerto.tools.desk import Desk, ToolError, View

_CANDIDATES = 8
_COMPARED_CHARS = 1500
_LEAST_LIKENESS = 0.5


def mismatch(desk: Desk, path: str, old: str, new: str, max_chars: int) -> ToolError:
    lines, wanted = desk.lines(path), old.replace("\r\n", "\n").strip("\n").split("\n")
    span = _nearest(lines, wanted)
    near, problem = "\n".join(lines[span.start : span.stop]), f"the old text is not in {path}"
    if old.split() and "".join(old.split()) in "".join(near.split()):
        problem += ", because its spaces, tabs or line breaks differ"
    elif other := _elsewhere(desk, path, old):
        return ToolError(f"{problem}, but it is in {other}")
    elif len(new.strip()) > 3 and new.strip() in near:
        problem += ", and the new text is, so the edit may have been made"
    elif span:
        pairs = zip(span, wanted, strict=False)
        line = next((index for index, text in pairs if text.strip() not in lines[index]), span.start)
        problem += f", because line {line + 1} differs"
    else:
        return ToolError(f"{problem}, nor is anything like it; read the file, and copy the text exactly")
    shown = span[: near[:max_chars].count("\n") + (len(near) <= max_chars)]
    text = f"{problem}. Nearest, at line {span.start + 1}:\n{near[:max_chars]}"
    return ToolError(text, (View(path, shown),) if shown else ())


def _nearest(lines: list[str], wanted: list[str]) -> range:
    """Comparing characters is slow, so only the places that share most pairs of them are compared."""
    pairs = set().union(*map(_pairs, wanted))
    shared = [len(own & pairs) / (len(own | pairs) or 1) for own in map(_pairs, lines)]
    size, sums, total = min(len(wanted), len(lines)), Counter[int](), 0.0
    for index, share in enumerate(shared):
        total += share - (shared[index - size] if index >= size else 0)
        if index >= size - 1:
            sums[index - size + 1] = round(1000 * total)

    def likeness(start: int) -> float:
        a, b = (
            " ".join("\n".join(part).split())[:_COMPARED_CHARS]
            for part in (lines[start : start + size], wanted)
        )
        same = sum(block.size for block in SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks())
        return same / (len(b) + 0.2 * abs(len(a) - len(b)) or 1)  # the old text may be a part of a line

    best, start = max((likeness(start), -start) for start, _ in sums.most_common(_CANDIDATES))
    return range(-start, size - start) if best >= _LEAST_LIKENESS else range(0)


def _pairs(line: str) -> set[str]:
    text = "".join(line[:_COMPARED_CHARS].split())
    return {text[at : at + 2] for at in range(len(text) - 1)}


def _elsewhere(desk: Desk, path: str, old: str) -> str:
    for other in dict.fromkeys(view.path for view in reversed(desk.views) if view.path != path):
        with suppress(ToolError):
            if old in desk.text(other):
                return other
    return ""
