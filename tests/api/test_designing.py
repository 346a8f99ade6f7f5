"""The path of a strong Designer, over HTTP."""

import json

import pytest
from designs import BROKEN, HINT, SUM, strong
from parts import endpoint

import huerto


def test_a_refused_program_is_mended_a_copy_is_refused_and_the_rest_is_measured(tmp_path):
    (corpus := tmp_path / "notes").mkdir()
    (corpus / "bees.md").write_text("Bees count the landmarks that they pass on the way to their flowers.\n")
    with endpoint(strong([BROKEN, BROKEN])) as (policy, requests):
        found = huerto.design(policy=policy, corpus=corpus, out=tmp_path / "out", count=3, cohort=2, mends=1)
        played = huerto.eval(policy=policy, tasks=tmp_path / "out", env_tasks=10, split="all")
    assert (played.tasks, played.success.mean) == (10, 0.5)
    rows = [json.loads(line) for line in (tmp_path / "out/designs.jsonl").read_text().splitlines()]
    [kept] = [row for row in rows if row["file"]]
    assert (found.proposed, found.accepted, found.in_band, found.new) == (6, 1, 1, 1)
    assert found.refused == {"duplicate": 3, "crash": 2}
    assert (kept["hint"], kept["win_rate"], kept["regret"], kept["reward"]) == (HINT, 0.5, 0.5, 1)
    assert "bees.md" in kept["lineage"][1] and kept["lineage"][-1].startswith("mended from")
    assert {file.name for file in (tmp_path / "out").glob("*.py")} == {kept["file"], "bases.py"}
    assert (tmp_path / "out" / kept["file"]).read_text().strip() == SUM
    assert "landmarks" in requests[0]["messages"][1]["content"]
    assert any("randon" in request["messages"][-1]["content"] for request in requests)
    assert str(tmp_path) not in json.dumps([requests, rows])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"corpus": "no-such-folder"}, "no-such-folder"),
        ({"designer": "qwen"}, "URL#MODEL"),
        ({}, "exists already"),
    ],
)
def test_bad_input_is_refused_before_any_request(tmp_path, options, words):
    (tmp_path / "mine.txt").write_text("kept")
    with pytest.raises(huerto.InputError, match=words):
        huerto.design(**{"policy": "http://127.0.0.1:1#m", "corpus": "none", "out": tmp_path, **options})
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_an_endpoint_that_refuses_leaves_no_folder_in_the_way(tmp_path):
    with endpoint(lambda _: (401, {})) as (policy, _), pytest.raises(huerto.InputError, match="401"):
        huerto.design(policy=policy, corpus="none", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
