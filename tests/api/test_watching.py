"""`watch`, with a scripted gateway over real HTTP."""

import os
import subprocess
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from parts import endpoint

from huerto.api.watching import Watched, watch
from huerto.errors import InputError

OLD, NEW = "total = paid + cost\n", "total = paid - cost\n"


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "repo").mkdir()
    (tmp_path / "repo/a.py").write_text(NEW)
    return tmp_path / "repo"


def episode(id, path="a.py", age_s=700, kept=None, old=OLD, new=NEW):
    return {"id": id, "age_s": age_s, "kept": kept, "edits": [{"path": str(path), "old": old, "new": new}]}


@contextmanager
def gateway(episodes, outages=()):
    told = []

    def answer(request):
        if outages:
            return outages.pop(), {}
        if not request:
            return 200, {"data": episodes}
        told.append((request.pop("id"), request["kept"]))
        next(each for each in episodes if each["id"] == told[-1][0]).update(request)
        return 200, {}

    with endpoint(answer) as (address, requests):
        yield address.partition("/v1")[0], told, requests


@pytest.mark.parametrize("end", ["", "/", "/v1", "/v1/"])
def test_only_a_number_is_sent_and_only_for_quiet_episodes_of_this_repository(repo, end, monkeypatch):
    monkeypatch.setenv("MY_KEY", "secret")
    episodes = [episode("a"), episode("busy", age_s=5), episode("judged", kept=0), episode("other", "b.py")]
    with gateway(episodes) as (url, told, requests):
        assert watch(repo, url=url + end, once=True, api_key_env="MY_KEY") == Watched(1, 0, 1, 1)
    assert told == [("a", 1)] and requests[0]["path"] == "/v1/edits"
    assert requests[1] == {
        "id": "a",
        "kept": 1,
        "path": "/v1/feedback",
        "key": "Bearer secret",
        "episode": None,
    }


def test_nothing_is_read_outside_the_folder_nor_a_special_or_huge_file(repo):
    (outside := repo.parent / "a.py").write_text(NEW)
    (repo / "link").symlink_to(outside)
    (repo / "up").symlink_to(repo.parent)
    (repo / "huge").write_text(NEW + "\n" * 2**20)
    os.mkfifo(repo / "pipe")
    paths = [outside, "../a.py", "link", "up/a.py", "huge", "pipe", ".", "a\0", "a" * 5000]
    episodes = [*(episode(str(n), path) for n, path in enumerate(paths)), episode("inside", repo / "a.py")]
    with gateway(episodes) as (url, told, requests):
        assert watch(repo, url=url, once=True).unjudged == len(paths)
    assert told == [("inside", 1)] and requests[0]["key"] is None


def test_a_whole_file_is_compared_with_the_commit_before_the_episode(repo):
    subprocess.run(["git", "init", "-q", repo], check=True)
    git, same = ["git", "-C", repo, "-c", "user.name=A", "-c", "user.email=a@b"], "one()\ntwo()\n"
    for text, age_s in (OLD, 2000), (NEW, 100):
        (repo / "a.py").write_text(same + text)
        subprocess.run([*git, "add", "."], check=True)
        dated = os.environ | {"GIT_COMMITTER_DATE": f"{time.time() - age_s:.0f} +0000"}
        subprocess.run([*git, "commit", "-qm", "Change"], check=True, env=dated)
    episodes = [episode("kept", old="", new=same + NEW), episode("not", old="", new=same + "three()\n")]
    with gateway(episodes) as (url, told, _):
        watch(repo, url=url, once=True)
    assert told == [("kept", 1), ("not", 0)]


def test_it_waits_out_a_gateway_and_revises_its_own_feedback_for_an_hour(repo, monkeypatch):
    episodes, outages = [episode("a"), episode("old", age_s=4000), episode("theirs", kept=1)], []

    def between_passes():
        yield outages.extend([503, 404])
        yield
        yield
        yield (repo / "a.py").write_text(OLD), episodes[0].update(id="a, gone on")
        raise KeyboardInterrupt

    steps = between_passes()
    monkeypatch.setattr(
        "huerto.api.watching.time", SimpleNamespace(time=time.time, sleep=lambda s: next(steps))
    )
    with gateway(episodes, outages) as (url, told, _):
        assert watch(repo, url=url) == Watched(2, 1, 0, 0)
    assert told == [("a", 1), ("old", 1), ("a, gone on", 0)]


@pytest.mark.parametrize(
    ("status", "fix"), [(401, "--api-key-env"), (409, "--record"), (404, "listens on"), (200, "listens on")]
)
def test_a_refusal_at_the_start_is_bad_input(repo, status, fix):
    with gateway([], [status]) as (url, _, _), pytest.raises(InputError, match=f"{url} .*{fix}"):
        watch(repo, url=url)


def test_a_url_without_a_scheme_is_bad_input(repo):
    with pytest.raises(InputError, match="--url nonsense"):
        watch(repo, url="nonsense")
