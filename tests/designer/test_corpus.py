import base64
import json
import os
import random
import sys
from itertools import repeat
from types import SimpleNamespace

import pytest

from huerto.designer.corpus import Corpus, Document
from huerto.errors import InputError

LINES = [f"Row {n} of the orchard has pears and plums." for n in range(40)]
PROSE = "\n".join(LINES)
PRIVATE = "These words must never leave the machine."


def lay(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(folder)


def drawn(corpus, *arguments):
    return [corpus.draw(random.Random(seed), *arguments) for seed in range(25)]


@pytest.mark.parametrize("saved", [PROSE, "\ufeff" + PROSE.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_a_passage_is_whole_lines_and_names_the_first(tmp_path, saved):
    corpus = Corpus.named(lay(tmp_path, {"notes/a.md": saved}))
    passages = drawn(corpus, 200)
    for passage in passages:
        file, line = passage.name.split(":")
        lines = passage.text.split("\n")
        assert file == "notes/a.md" and len(passage.text) <= 200
        assert lines == LINES[int(line) - 1 :][: len(lines)]
    assert passages == drawn(corpus, 200) and len(set(passages)) > 10
    assert set(drawn(Corpus.named(f"{tmp_path}/notes/a.md"), 6000)) == {Document("a.md:1", PROSE)}


def test_a_long_line_is_cut_between_words():
    passages = drawn(Corpus.of([Document("a", " ".join(LINES))]), 100)
    assert all(len(each.text) <= 100 and f" {each.text} " in f" {' '.join(LINES)} " for each in passages)
    assert len(set(passages)) > 10
    assert len(Corpus.of([Document("a", "果园里有梨和李子。" * 50)]).draw(random.Random(0), 100).text) > 40


def test_nothing_private_or_wordless_is_drawn(tmp_path):
    noise = base64.encodebytes(random.Random(0).randbytes(1500)).decode()
    private = [".env", ".notes/a.md", "ignored.md", "env/a.py", "p/_version.py", "../outside.md"]
    files = {
        "a.md": LINES[0],
        ".gitignore": "ignored.md\n_version.py\n",
        "env/pyvenv.cfg": "",
        "p/__init__.py": "",
        "a.bin": PRIVATE + "\0",
        "a.jpg": b"\xff\xd8" + PRIVATE.encode(),
        "keys.md": f"{PRIVATE}\npassword = 'tr0ub4dor&3'",
        "key.pem": f"-----BEGIN PRIVATE KEY-----\n{noise}{PRIVATE * 4}",
        "tasks.jsonl": json.dumps({"instance_id": PRIVATE, "FAIL_TO_PASS": []}),
        "numbers.csv": "1,2,3\n" * 99,
        "noise.txt": noise,
        "later.md": PRIVATE,
    }
    folder = tmp_path / "corpus"
    lay(folder, files | dict.fromkeys(private, PRIVATE))
    (folder / "link.md").symlink_to(tmp_path / "outside.md")
    (folder / "up").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe")
    corpus = Corpus.named(str(folder))
    (folder / "link.md").replace(folder / "later.md")
    assert set(drawn(corpus, 200)) == {Document("a.md:1", LINES[0])}


def test_barred_passages_are_passed_over():
    corpus = Corpus.of([Document("a", PROSE)])
    assert not any("Row 7 " in each.text for each in drawn(corpus, 200, lambda text: LINES[7] not in text))
    assert not any("Row 7 " in each.text for each in drawn(corpus, 30, lambda text: LINES[7] not in text))
    for barren in (corpus, Corpus.of([])):
        with pytest.raises(InputError, match="no passage"):
            barren.draw(random.Random(0), 200, lambda _: False)


def test_one_text_is_found_among_many_pictures(tmp_path):
    corpus = Corpus.named(lay(tmp_path, {f"{n}.jpg": b"\xff" * 20_000 for n in range(50)} | {"a": LINES[0]}))
    assert corpus.draw(random.Random(0), 200).text == LINES[0]


def test_a_corpus_without_text_is_refused(tmp_path):
    lay(tmp_path, {"a.bin": b"\xff\0", ".env": PRIVATE})
    for name, why in [("", "no text"), (".env", "no text"), ("missing", "cannot be read")]:
        with pytest.raises(InputError, match=why):
            Corpus.named(str(tmp_path / name))
    with pytest.raises(InputError, match="hf:OWNER/NAME"):
        Corpus.named("hf:../up")


def test_a_data_set_gives_a_column_or_its_longest_text(monkeypatch):
    """The library takes seconds to import, so endless rows stand in for its stream."""
    splits = {"test": [], "train": repeat({"title": LINES[0], "body": PROSE})}
    monkeypatch.setitem(sys.modules, "datasets", SimpleNamespace(load_dataset=lambda _, streaming: splits))
    passage = Corpus.named("hf:us/trees").draw(random.Random(0), 6000)
    assert passage.text == PROSE and passage.name.startswith("hf:us/trees/")
    assert Corpus.named("hf:us/trees:title").draw(random.Random(0), 6000).text == LINES[0]
    with pytest.raises(InputError, match="no column 'text', only title, body"):
        Corpus.named("hf:us/trees:text")
