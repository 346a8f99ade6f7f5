"""Finds each function from its docstring's first paragraph, with every docstring hidden.

make bench BENCH=search ARGS="path/to/toolz path/to/more-itertools"
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from statistics import median

from huerto.agents.harness import Harness
from huerto.evals.comparison import compare_results
from huerto.evals.results import Result
from huerto.sandbox import Base, Workspace
from huerto.sandbox.entry import Entry
from huerto.suite.layout import looks_like_test_file
from huerto.tools.search import RESULTS
from huerto.tools.search.ranking import NO_MODEL, ranked
from huerto.tools.symbols import symbols

LEAST_WORDS = 4


def hidden(repo: Path) -> tuple[Workspace, dict[tuple[str, str], str]]:
    """The project's Python source without docstrings, and the query for each function."""
    base, files, queries = Base.snapshot(repo), {}, {}
    for path in (p for p in base.paths if p.endswith(".py") and not looks_like_test_file(p)):
        lines = (source := base.read(path).decode()).split("\n")
        for symbol in symbols(source):
            if symbol.docstring and symbol.docstring.start > symbol.header:
                first = lines[symbol.docstring.start]
                blank = [
                    first[: len(first) - len(first.lstrip())] + "pass",
                    *[None] * (len(symbol.docstring) - 1),
                ]
                lines[symbol.docstring.start : symbol.docstring.stop] = blank
            if symbol.is_function and len(symbol.summary.split()) >= LEAST_WORDS:
                queries[path, symbol.name] = symbol.summary
        files[path] = Entry("\n".join(line for line in lines if line is not None).encode())
    counts = Counter(queries.values())
    return Workspace(Base(repo, files)), {key: query for key, query in queries.items() if counts[query] == 1}


def recall(
    workspace: Workspace, queries: dict[tuple[str, str], str], model: str
) -> tuple[list[Result], list[float]]:
    rows, seconds = [], []
    for key, query in queries.items():
        started = time.perf_counter()
        found = {(chunk.path, chunk.name) for chunk in ranked(workspace, query, model)[:RESULTS]}
        seconds.append(time.perf_counter() - started)
        rows.append(Result("::".join(key), key in found))
    return rows, seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", type=Path)
    parser.add_argument("--model", default=Harness().embedding_model)
    given = parser.parse_args()
    for repo in given.repos:
        workspace, queries = hidden(repo)
        (words, _), (both, seconds) = (recall(workspace, queries, model) for model in (NO_MODEL, given.model))
        found = compare_results(words, both)
        gain = found.difference
        print(
            f"{repo.name}: {len(queries)} functions. Recall at {RESULTS}: BM25 {found.a.mean:.1%}, "
            f"with embeddings {found.b.mean:.1%}; {gain.mean:+.1%} [{gain.low:+.1%}, {gain.high:+.1%}]. "
            f"The first search took {seconds[0]:.1f} s, and the median {1000 * median(seconds):.0f} ms",
            flush=True,
        )
