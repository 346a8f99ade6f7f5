"""Precision and recall of the local judge of follow-ups, on model-labelled messages.

make bench BENCH=follow_ups, or with ARGS=--cross-validate to choose its constants from its own examples
"""

import argparse
import asyncio
import time
from pathlib import Path

import numpy as np

from huerto.live.follow_ups import DEFAULT_JUDGE, EXAMPLES, fit, judge_locally, labelled
from huerto.model.embedding import Embedder

FOLDS = 10


def quality(verdicts: np.ndarray, labels: np.ndarray) -> str:
    hits, flagged, due = (verdicts & labels).sum(), verdicts.sum(), labels.sum()
    precision = hits / max(flagged, 1)
    return f"precision {precision:.2f} ({hits}/{flagged}), recall {hits / due:.2f} ({hits}/{due})"


def cross_validate(model: str) -> None:
    """Many examples say the same in another language, so this flatters."""
    _, labels, texts = map(np.array, zip(*labelled(EXAMPLES), strict=True))
    vectors, folds = Embedder(model)(texts.tolist()), np.arange(len(texts)) % FOLDS
    for penalty in (0.1, 0.3, 1, 3):
        scores = np.zeros(len(texts))
        for held in (folds == fold for fold in range(FOLDS)):
            scores[held] = fit(vectors[~held], labels[~held], penalty)(vectors[held])
        for threshold in (0, 0.1, 0.2, 0.3, 0.4):
            print(f"penalty {penalty}, threshold {threshold}: {quality(scores > threshold, labels)}")


def evaluate(model: str) -> None:
    languages, labels, texts = map(np.array, zip(*labelled(Path(__file__).with_suffix(".tsv")), strict=True))
    start_s = time.perf_counter()
    asyncio.run(judge_locally(model, ["hello"]))
    ready_s = time.perf_counter()
    verdicts = np.array(asyncio.run(judge_locally(model, texts.tolist())))
    each_ms = (time.perf_counter() - ready_s) * 1000 / len(texts)
    print(f"{len(texts)} model-labelled messages: {each_ms:.1f} ms each, {ready_s - start_s:.1f} s to start")
    english, seen = languages == "en", np.isin(languages, [row[0] for row in labelled(EXAMPLES)])
    groups = {"all": seen | ~seen, "English": english, "other seen": seen & ~english, "unseen": ~seen}
    for name, rows in groups.items():
        print(f"{name} ({' '.join(np.unique(languages[rows]))}): {quality(verdicts[rows], labels[rows])}")
    for row in np.flatnonzero(verdicts != labels):
        print("missed:" if labels[row] else "false alarm:", texts[row])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_JUDGE)
    parser.add_argument("--cross-validate", action="store_true")
    arguments = parser.parse_args()
    (cross_validate if arguments.cross_validate else evaluate)(arguments.model)
