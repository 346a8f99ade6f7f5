"""Task and prediction files, ours and other tools'."""

import pytest

from huerto.errors import InputError
from huerto.rows import write_rows
from huerto.tasks import read_predictions, read_tasks, write_tasks
from huerto.types import Spec, Task

ROW = {
    "instance_id": "a",
    "repo": "../shop",
    "problem_statement": "It fails.",
    "patch": "a diff",
    "FAIL_TO_PASS": '["t.py::one"]',
    "PASS_TO_PASS": [],
}


def test_tasks_come_back_as_written(tmp_path):
    spec = Spec(str(tmp_path), "-a\r\n+ñ\r\n", ("t.py::one",), ("t.py::two[a b]",))
    tasks = [Task("a", "Fix it.", spec, "held_out", "c", "logic", ("mutate",)), Task("b", "", spec)]
    write_tasks(tmp_path / "tasks.jsonl", tasks)
    assert read_tasks(tmp_path / "tasks.jsonl") == tasks


def test_a_row_needs_only_the_fields_of_swe_smith(tmp_path):
    write_rows(tmp_path / "data" / "tasks.jsonl", [ROW | {"image_name": "unused"}])
    spec = Spec(str(tmp_path / "shop"), "a diff", ("t.py::one",), ())
    assert read_tasks(tmp_path / "data" / "tasks.jsonl") == [Task("a", "It fails.", spec)]


def test_a_row_without_a_split_follows_its_cluster(tmp_path):
    rows = [ROW | {"cluster": "f"}, ROW | {"instance_id": "b", "cluster": "f", "split": "held_out"}]
    write_rows(tmp_path / "tasks.jsonl", rows)
    assert [task.split for task in read_tasks(tmp_path / "tasks.jsonl")] == ["held_out", "held_out"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"instance_id": "a"}, "'a' is also on line 1"),
        ({"cluster": "f", "split": "held_out"}, "'f' is in 'held_out' here and in 'train' on line 1"),
        ({"split": "test"}, "'split' is 'test'.*'held_out'"),
        ({"FAIL_TO_PASS": []}, "'FAIL_TO_PASS'.*at least 1"),
        ({"FAIL_TO_PASS": "t.py::one"}, "list of test ids"),
    ],
)
def test_a_bad_task_is_refused(tmp_path, change, cause):
    rows = [ROW | {"cluster": "f", "split": "train"}, ROW | {"instance_id": "b"} | change]
    write_rows(tmp_path / "tasks.jsonl", rows)
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        read_tasks(tmp_path / "tasks.jsonl")


def test_a_prediction_may_repeat_and_be_empty_but_must_name_its_patch(tmp_path):
    path = tmp_path / "predictions.jsonl"
    write_rows(path, [{"instance_id": "a", "model_patch": patch} for patch in (None, "", "a diff")])
    assert [prediction.model_patch for prediction in read_predictions(path)] == [None, "", "a diff"]
    write_rows(path, [{"instance_id": "a", "patch": "a diff"}])
    with pytest.raises(InputError, match="'model_patch' is missing"):
        read_predictions(path)
