"""Ranks a workspace's chunks by their words and their meaning together."""

import numpy as np

from huerto.sandbox import Workspace
from huerto.sandbox.listing import within
from huerto.tools.search.chunks import Chunk
from huerto.tools.search.lexical import bm25
from huerto.tools.search.vectors import vectors

NO_MODEL = "none"
WORDS_WEIGHT = 0.2  # of the best BM25 score, beside a cosine
MAX_EMBEDDED = 3000  # chunks. Of more, only the best by BM25 are embedded
SHORTLIST = 200


def ranked(workspace: Workspace, query: str, model: str, under: str = ".") -> list[Chunk]:
    """The best first."""
    chunks, words = bm25(workspace, query)
    places = np.array(
        [n for n, chunk in enumerate(chunks) if under == "." or within(chunk.path, [under])], int
    )
    if len(places) > MAX_EMBEDDED or model == NO_MODEL:
        least = np.sort(words[places])[-SHORTLIST:].min(initial=np.inf)
        matching = places[(words[places] >= least) & (words[places] > 0)]
        places = np.array(sorted(matching, key=lambda n: (-words[n], chunks[n].path, n))[:SHORTLIST], int)
    if not len(places):
        return []
    scores = WORDS_WEIGHT * words[places] / (words[places].max() or 1)
    if model != NO_MODEL:
        embedded = vectors(model, [query, *(chunks[n].gist for n in places)])
        scores += embedded[1:] @ embedded[0]
    order = sorted(zip(-scores.round(5), places, strict=True), key=lambda p: (p[0], chunks[p[1]].path, p[1]))
    return [chunks[n] for _, n in order]
