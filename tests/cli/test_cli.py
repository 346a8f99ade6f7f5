import json
import subprocess
import sys

import pytest
from parts import SHOP, completion, endpoint, in_turn, write_shop

from huerto.cli.main import main


@pytest.fixture
def huerto(monkeypatch, capfd, tmp_path):
    """Runs the CLI in a scratch folder. Gives its status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)

    def huerto(*arguments):
        monkeypatch.setattr(sys, "argv", ["huerto", *map(str, arguments)])
        try:
            status = main() or 0
        except SystemExit as stop:
            status = stop.code or 0
        sys.stdout.flush()
        return status, *capfd.readouterr()

    return huerto


def test_tasks_are_made_graded_and_compared(huerto, shop_folder, tmp_path):
    status, out, _ = huerto("tasks", "make", shop_folder, "--out", "t.jsonl", "--count", 4, "--json")
    assert (status, json.loads(out)["tasks"]) == (0, 4)
    task = json.loads((tmp_path / "t.jsonl").read_text().split("\n")[0])
    lines = task["patch"].split("\n")
    old, new = (next(x for x in lines if x.startswith(sign + " ")) for sign in "-+")
    fix = task["patch"].replace(f"{old}\n{new}", f"-{new[1:]}\n+{old[1:]}")
    rows = [
        {"instance_id": task["instance_id"], "model_name_or_path": "m", "model_patch": p}
        for p in (fix, "", "?")
    ]
    (tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, rows)))
    status, out, _ = huerto("tasks", "grade", "t.jsonl", "p.jsonl", "--json")
    assert (status, [row["status"] for row in json.loads(out)["results"]]) == (
        0,
        ["resolved", "unresolved", "error"],
    )

    for name, wins in ("a", 20), ("b", 70):
        (tmp_path / name).write_text(
            "\n".join(json.dumps({"task": n, "success": n < wins}) for n in range(100))
        )
    found = json.loads(huerto("compare", "a", "b", "--json")[1])
    assert (found["verdict"], found["tasks"], found["difference"]["mean"]) == ("better", 100, 0.5)
    assert "B against A: worse" in huerto("compare", "b", "a")[1]
    assert json.loads(huerto("power", "--rate", 0.5, "--effect", 0.1, "--json")[1]) == {"tasks": 388}


def test_train_prints_one_document_and_its_report_in_words(huerto, shop_folder, tiny_folder):
    flags = [
        "--model",
        tiny_folder,
        "--warm-steps",
        1,
        "--rl-steps",
        1,
        "--max-turn-tokens",
        4,
        "--samples",
        1,
    ]
    status, out, err = huerto("train", "--repo", shop_folder, *flags, "--json")
    report = json.loads(out)
    assert (status, report["steps"], set(report["gain"])) == (0, 2, {"mean", "low", "high"})
    assert "held-out tasks" in err
    assert f"--policy {report['run']}" in huerto("train", "--resume")[1]


def test_random_edits_are_a_policy_and_exact_repairs_are_counted(huerto, shop_folder):
    huerto("tasks", "make", shop_folder, "--out", "t.jsonl", "--count", 8)
    flags = "eval", "--policy", "random-edits", "--tasks", "t.jsonl", "--split", "all", "--json"
    patient, hasty = (json.loads(huerto(*flags, "--max-turns", turns)[1]) for turns in (200, 1))
    assert hasty["success"]["mean"] == 0 < patient["exact"]["mean"] <= patient["success"]["mean"] == 1
    assert huerto(*flags, "--samples", 2)[0] == 2


def test_a_config_file_sets_any_flag_and_the_command_line_wins(huerto, tmp_path):
    (tmp_path / "c.toml").write_text(
        "\ufeffjson = true\r\nminutes = 3\r\nrate = 0.5\r\n[power]\r\neffect = 0.1\r\n"
    )
    assert json.loads(huerto("power", "--config", "c.toml")[1]) == {"tasks": 388}
    assert json.loads(huerto("power", "--config", "c.toml", "--effect", 0.2)[1])["tasks"] < 100


@pytest.mark.parametrize("command", ["train", "eval --policy random-edits"])
def test_a_key_that_is_also_a_commands_name_is_obeyed(huerto, tmp_path, command):
    (tmp_path / "c.toml").write_text('tasks = "absent.jsonl"\n[train]\nweight = {cost = 0.3}\n')
    status, _, error = huerto(*command.split(), "--config", "c.toml")
    assert status == 2 and "absent.jsonl" in error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train --config typo.toml", "Did you mean 'minutes'?"),
        ("train --config wrong.toml", "--group-size 1"),
        ("train --config lost.toml", "Cannot read --config"),
        ("train --minuts 3", "--minutes"),
        ("train --minutes -1", "--minutes -1"),
        ("train --repo nowhere", "nowhere is not a folder"),
        ("train --repo empty", "test"),
        ("train --repo unimportable", "missing_module"),
        ("train --repo shop --python /no/python", "/no/python"),
        ("train --repo shop --model ./no/such/model", "no/such/model"),
        ("train --repo shop --out shop", "nothing is overwritten"),
        ("train --tasks broken.jsonl", "line 1"),
        ("train --tasks nothing", "neither a file nor a bundled suite"),
        ("train --resume", "no run"),
        ("eval --policy http://127.0.0.1:1/v1", "URL#MODEL"),
        ("eval --policy x --out shop/shop.py", "stays as it is"),
        ("eval --policy x --out broken.jsonl", "stays as it is"),
        ("tasks make shop --out broken.jsonl", "stays as it is"),
        ("agent fix --policy x --repo nowhere", "not a folder"),
        ("export shop --out model", "not a run folder"),
        ("compare a b", "a"),
        ("power --effect 0.1", "--rate"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing_behind(huerto, tmp_path, arguments, cause):
    write_shop(tmp_path / "shop")
    write_shop(tmp_path / "unimportable", "import missing_module\n")
    (tmp_path / "empty").mkdir()
    (tmp_path / "typo.toml").write_text("minuts = 3")
    (tmp_path / "wrong.toml").write_text("group-size = 1")
    (tmp_path / "broken.jsonl").write_text('{"instance_id": \n')
    status, out, err = huerto(*arguments.split())
    assert (status, out) == (2, "") and cause in err
    assert not list(tmp_path.glob("runs/*")) and (tmp_path / "shop/shop.py").read_text() == SHOP


def test_the_agent_prints_a_patch_and_no_terminal_codes(huerto, tmp_path):
    repo = write_shop(tmp_path / "shop")
    create = ("edit", {"path": "a.txt", "old": "", "new": "one\r\n"})
    with endpoint(in_turn(completion(create, ("finish", {}), text="\x1b[2J[red]hi"))) as (policy, _):
        status, out, err = huerto("agent", "Add a file.", "--repo", repo, "--policy", policy)
    assert status == 0 and "+one" in out and not (repo / "a.txt").exists()
    assert "\x1b" not in err and "\\x1b[2J[red]hi" in err


def test_doctor_finds_a_sandbox(huerto):
    status, out, _ = huerto("doctor", "--json")
    assert status == 0 and json.loads(out)["ok"]


def test_commands_without_a_model_do_not_import_torch(shop_folder, tmp_path):
    for arguments in (
        ["--help"],
        ["tasks", "make", shop_folder, "--out", tmp_path / "t.jsonl", "--count", "1"],
    ):
        command = [sys.executable, "-X", "importtime", "-m", "huerto", *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert " cyclopts\n" in imports and " torch\n" not in imports
