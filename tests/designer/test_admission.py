import asyncio
import socket

import pytest
from designer.samples import BAD, BASES, SOUND, program

from huerto.designer.admission import admit, chance_of
from huerto.errors import HuertoError
from huerto.sandbox import Sandbox
from huerto.suite import Projects
from huerto.types import Call, World
from huerto.worlds import WorldFault, Worlds

# These take longer, so they are left to the benchmark.
SKIPPED = (
    *("one of two doors", "four tries of eight", "equal to everything", "one answer", "no solution"),
    *("no way to win", "seeded coin", "too long", "half solved", "hangs in a step"),
)


@pytest.fixture(scope="module")
def worlds():
    with Projects() as projects:
        projects.real_system = True
        yield Worlds.of(projects)


@pytest.fixture
def written(tmp_path):
    def write(name, body, port=0):
        (file := tmp_path / f"{name}.py").write_text(program(body, tmp_path, port))
        return file

    (tmp_path / "bases.py").write_text(BASES)
    return write


def admitted(worlds, files):
    async def together():
        return await asyncio.gather(*(admit(worlds, file) for file in files))

    return asyncio.run(together())


def test_bad_programs_are_refused_for_their_own_reasons_beside_sound_ones(worlds, written, tmp_path):
    bad = {name: case for name, case in BAD.items() if name not in SKIPPED}
    sound = {name: SOUND[name] for name in ("tools", "global state", "one of four doors")}
    with socket.create_server(("127.0.0.1", 0)) as server:
        files = {
            name: written(name, case[2], server.getsockname()[1]) for name, case in (bad | sound).items()
        }
        found = dict(zip(files, admitted(worlds, files.values()), strict=True))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not (tmp_path / "out").exists()
    for name, (kind, words, _) in bad.items():
        assert (name, found[name].kind) == (name, kind)
        assert words in found[name].problem and str(tmp_path) not in found[name].problem
    for name, (rate, turns, _) in sound.items():
        assert (name, found[name].problem, found[name].horizon) == (name, "", turns)
        assert rate <= found[name].chance <= rate + 0.15
    assert found["hidden bit"].chance >= 0.5
    assert len({found[name].behaviour for name in sound}) == len(sound)
    assert len(worlds._workers) == 2 and not worlds._sources._futures


def test_a_renamed_copy_behaves_the_same(worlds, written):
    first, second = admitted(worlds, [written("a", "pass"), written("b", "unused = 1")])
    assert first.behaviour == second.behaviour != ""


def test_the_rules_hold_when_a_program_is_played_later(worlds, written):
    admitted(worlds, [written("first", "def")])

    async def play(name):
        await (env := worlds.env(World(str(written(name, BAD[name][2]))))).reset()
        await env.step([Call("act", {"action": "1"})])

    for name in ("real system", "writes in secret", "imports socket", "hangs in a step"):
        with pytest.raises(WorldFault) as caught:
            asyncio.run(play(name))
        assert caught.value.kind == BAD[name][0]


def test_a_refused_coin_has_a_chance_too(worlds, written):
    assert 0.45 < asyncio.run(chance_of(worlds, written("coin", BAD["seeded coin"][2]))) < 0.65


def test_a_sandbox_that_does_not_start_is_no_refusal(written):
    class Broken:
        name = "broken"

        def confine(self, view, resources):
            raise OSError("no namespaces")

    with Projects(sandbox=Sandbox(Broken())) as projects, pytest.raises(HuertoError, match="did not start"):
        admitted(Worlds.of(projects), [written("sum", "pass")])
