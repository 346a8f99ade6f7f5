import pytest
from repos import STORE, write

from huerto.agents.harness import Harness
from huerto.sandbox import Base, Workspace
from huerto.sandbox.entry import Entry
from huerto.tools.search import ranking
from huerto.tools.search.chunks import chunks
from huerto.tools.search.lexical import bm25
from huerto.tools.search.ranking import NO_MODEL, ranked

MODEL = Harness().embedding_model
HELPERS = "def erase_photo(path):\n    os.unlink(path)\n\n\ndef greet(name):\n    print('Hello', name)\n"


@pytest.fixture
def start(tmp_path):
    return Workspace(Base.snapshot(write(tmp_path / "a", {**STORE, "helpers.py": HELPERS})))


def test_the_model_finds_code_that_shares_no_word_with_the_query(start):
    assert ranked(start, "delete picture", NO_MODEL) == []
    assert ranked(start, "delete picture", MODEL)[0].name == "erase_photo"
    assert {chunk.path for chunk in ranked(start, "delete picture", MODEL, "tests")} <= {*STORE}


@pytest.mark.parametrize("most_embedded", [3, 3000])
def test_after_edits_it_ranks_as_a_new_index_would(start, tmp_path, monkeypatch, most_embedded):
    monkeypatch.setattr(ranking, "MAX_EMBEDDED", most_embedded)
    bm25(start, "total")
    changes = {"store/prices.py": "def total(price):\n    raise NotImplementedError\n", "new.py": HELPERS}
    edited = start.update({path: Entry(text.encode()) for path, text in changes.items()}).write(
        "helpers.py", None
    )
    fresh = Workspace(Base.snapshot(write(tmp_path / "b", STORE | changes)))
    for query in ("total price count", "percent of the cost", "erase a photo"):
        assert ranked(edited, query, MODEL) == ranked(fresh, query, MODEL)
        assert sorted(bm25(edited, query)[1]) == pytest.approx(sorted(bm25(fresh, query)[1]))


def test_chunks_follow_the_syntax_and_lose_no_line():
    python = "import os\n\n\nclass A:\n    size = 1\n\n"
    python += "    @property\n    def b(self):\n        return 1\n\nC = 2\n"
    found = chunks("a.py", Entry(python.encode()))
    assert [(c.name, c.lines.start) for c in found] == [("", 0), ("A", 3), ("A.b", 6), ("", 10)]
    function = "// Adds.\nfunction f(a) {\n  const t = `\n\nno cut }\n`;\n\n  return a;\n}"
    assert [c.text for c in chunks("a.js", Entry(f"{function}\n\n{function}\n".encode()))] == [function] * 2
    assert chunks("a.bin", Entry(b"\0\1")) == chunks("a.js", Entry(b"x;" * 9999)) == []
