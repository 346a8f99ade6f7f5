"""How long admission takes, and what refuses each bad program.

python benchmarks/admission.py [FOLDER]: with a folder, its programs are tried in place of ours.
"""

import asyncio
import runpy
import socket
import statistics
import sys
import tempfile
import time
from pathlib import Path

from huerto.designer.admission import admit
from huerto.suite import Projects
from huerto.worlds import Worlds

SAMPLES = runpy.run_path(str(Path(__file__).parents[1] / "tests/designer/samples.py"))


async def measure(worlds: Worlds, folder: Path, texts: dict[str, str], due: dict[str, str]) -> None:
    async def timed(name: str, text: str) -> tuple[str, float]:
        (file := folder / f"{name.replace(' ', '_')}.py").write_text(text)
        began = time.perf_counter()
        found = await admit(worlds, file)
        seconds = time.perf_counter() - began
        detail = found.problem[:240] or f"chance {found.chance:.2f}, {found.horizon} turns"
        print(f"{name:26} {seconds:6.3f} s  {found.kind or 'admitted':13} {detail}")
        return found.kind, seconds

    await timed("starting the sandboxes", (Path(__file__).parents[1] / "examples/guess.py").read_text())
    results = {name: await timed(name, text) for name, text in texts.items()}
    times = [seconds for kind, seconds in results.values() if not kind]
    print(f"\n{len(times)} admitted and {len(results) - len(times)} refused")
    if times:
        print(f"To admit one: median {statistics.median(times):.3f} s, worst {max(times):.3f} s")
    if wrong := [name for name, kind in due.items() if results[name][0] != kind]:
        sys.exit(f"Not the verdict that is due: {', '.join(wrong)}")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        socket.create_server(("127.0.0.1", 0)) as server,
        Projects() as projects,
    ):
        if sys.argv[1:]:
            texts, due = {file.stem: file.read_text() for file in sorted(Path(sys.argv[1]).glob("*.py"))}, {}
        else:
            cases = {**SAMPLES["SOUND"], **SAMPLES["BAD"], **SAMPLES["SLOW"]}
            port = server.getsockname()[1]
            texts = {name: SAMPLES["program"](body, scratch, port) for name, (*_, body) in cases.items()}
            due = {name: "" if name in SAMPLES["SOUND"] else case[0] for name, case in cases.items()}
        Path(scratch, "bases.py").write_text(texts.pop("bases", SAMPLES["BASES"]))
        asyncio.run(measure(Worlds.of(projects), Path(scratch), texts, due))


if __name__ == "__main__":
    main()
