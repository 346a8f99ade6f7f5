import sys

import pytest

from huerto.agents.arena import Arena
from huerto.agents.harness import Harness
from huerto.suite import Projects
from huerto.tasks import make_tasks

# These start first, so that the workers end together on short files.
SLOWEST = (
    "api/test_training",
    "live/test_loop",
    "learner/test_learner",
    "tasks/test_kinds",
    "api/test_rewarding",
    "tasks/test_repositories",
    "cli/test_cli",
    "engine/test_engine",
    "suite/test_suite",
    "tasks/test_formats",
    "api/test_assisting",
    "test_stats",
    "training/test_sources",
    "tasks/test_make",
    "training/test_growing",
)


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would put the files with the most tests first


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    places = {f"tests/{name}.py": place for place, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Baselines and tasks are cached, and a test must not meet the user's. Models stay where they are."""
    from huggingface_hub.constants import HF_HOME

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def shop_folder(tmp_path_factory):
    from parts import write_shop

    return write_shop(tmp_path_factory.mktemp("repo") / "shop")


@pytest.fixture(scope="session")
def arena():
    with Projects() as projects:
        yield Arena(Harness(), projects)


@pytest.fixture(scope="session")
def shop_tasks(arena, shop_folder):
    return make_tasks([arena.projects(str(shop_folder))])


@pytest.fixture(scope="session")
def wrong_total(shop_tasks):
    """A task in which `total` has the wrong operator."""
    return next(t for t in shop_tasks if t.kind == "arithmetic" and t.cluster.endswith("total"))


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    from parts import small_tokenizer, tiny_model

    folder = tmp_path_factory.mktemp("tiny")
    tiny_model(vocabulary=small_tokenizer()).save(folder)
    return folder


@pytest.fixture(scope="session")
def parrot(tmp_path_factory):
    from serving import teach

    return teach(tmp_path_factory.mktemp("parrot"))


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """The command of an agent that asks once, and makes the edit."""
    from serving import PROGRAM

    (path := tmp_path_factory.mktemp("program") / "agent.py").write_text(PROGRAM)
    return f"{sys.executable} -S {path} {{task}}"


@pytest.fixture(scope="session")
def lock_file(tmp_path_factory):
    from locks import LOCK

    (path := tmp_path_factory.mktemp("lock") / "lock.py").write_text(LOCK)
    return path
