import json

import pytest

from huerto.errors import InputError
from huerto.evals.results import Result, best_of, by_kind, read_results, success_rate, write_results
from huerto.stats import estimate_rate


def read(tmp_path, *lines):
    path = tmp_path / "results.jsonl"
    path.write_text("\n".join(lines), encoding="utf-8")
    return read_results(path)


def test_results_survive_a_round_trip(tmp_path):
    results = [Result("añadir-1", True, "core.add", 0.93, "f00d", "operator", 3), Result("b", None)]
    path = tmp_path / "results.jsonl"
    write_results(path, results)
    assert read_results(path) == results
    assert json.loads(path.read_text().splitlines()[1]) == {"task": "b", "success": None}


def test_other_tools_rows_are_read(tmp_path):
    results = read(
        tmp_path,
        '{"task": 7, "success": 1, "cluster": 0, "model": {"name": "x"}}',
        '{"task": "7", "success": 0.0, "cluster": null}',
        '{"task": "007", "success": 1.0, "reward": 1}',
    )
    assert results == [Result("7", True, "0"), Result("7", False), Result("007", True, reward=1.0)]
    assert [type(result.success) for result in results] == [bool] * 3


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('{"task": "a"}', "'success' is missing"),
        ('{"success": true}', "'task' is missing"),
        ('{"task": "a", "success": 0.5}', "'success' is 0.5.*true or 1"),
        ('{"task": "a", "success": 2}', "'success' is 2.*true or 1"),
        ('{"task": "a", "success": NaN}', "'success' is nan.*null for unscored"),
        ('{"task": "a", "success": "false"}', "'success' is 'false'.*without quotes"),
        ('{"task": 1.0, "success": true}', "'task' is 1.0.*whole number"),
        ('{"task": true, "success": true}', "'task' is True"),
        ('{"task": null, "success": true}', "'task' is None"),
        ('{"task": "a", "success": true, "cluster": ""}', "'cluster' is ''.*not empty"),
    ],
)
def test_an_ambiguous_row_is_refused_by_line(tmp_path, row, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read(tmp_path, '{"task": "z", "success": true}', row)


def test_tasks_weigh_the_same_however_many_samples_they_have():
    results = [Result("a", True)] * 9 + [Result("b", False), Result("c", True), Result("c", False)]
    assert success_rate(results) == estimate_rate([1, 0, 0.5])
    assert best_of(results) == estimate_rate([1, 0, 1])


def test_unscored_rows_are_left_out():
    scored = [Result("a", True), Result("b", False)]
    results = [*scored, Result("a", None), Result("c", None)]
    assert success_rate(results) == best_of(results) == success_rate(scored)
    assert success_rate(results).mean == 0.5


@pytest.mark.parametrize("summary", [success_rate, best_of])
def test_nothing_scored_is_an_error_and_not_zero(summary):
    with pytest.raises(InputError, match="None of the 1 results is scored"):
        summary([Result("a", None)])


def test_a_task_without_a_cluster_is_alone_in_one():
    results = [Result(str(n), n % 3 == 0, str(20 + n // 2) if n < 20 else None) for n in range(40)]
    clusters = [n // 2 if n < 20 else n for n in range(40)]
    assert success_rate(results) == estimate_rate([n % 3 == 0 for n in range(40)], clusters)


def test_each_scored_kind_has_its_own_rate():
    results = [
        Result("a", True, kind="operator"),
        Result("b", False, kind="operator"),
        Result("c", True, kind="constant"),
        Result("d", None, kind="call"),
        Result("e", False),
    ]
    assert by_kind(results) == {"constant": estimate_rate([1]), "operator": estimate_rate([1, 0])}
