"""`design`: writes a folder of environments."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from huerto.agents.arena import Arena
from huerto.agents.harness import Harness
from huerto.api.blocking import with_own_loop
from huerto.api.sourcing import open_projects
from huerto.api.wiring import Tools, open_endpoint, open_policy, open_tools
from huerto.designer.corpus import Corpus
from huerto.designer.designer import Designer
from huerto.designer.drafting import Writer
from huerto.designer.garden import Garden
from huerto.designer.harvest import Harvest
from huerto.designer.programs import Programs
from huerto.errors import HuertoError
from huerto.jobs import together
from huerto.progress import Progress
from huerto.settings import NO_CORPUS, DesignerSettings, DesignSettings
from huerto.store.files import new_folder
from huerto.worlds import Worlds


@with_own_loop
def design(
    *, functions: Sequence[Callable[..., Any]] = (), progress: Progress | None = None, **options: Any
) -> Harvest:
    """Have a model write environments, and keep the sound ones. Takes the fields of `DesignSettings`."""
    s = DesignSettings.of(options)
    corpus, garden = corpus_named(s.corpus), Garden(s.out.resolve())
    progress, is_done = progress or Progress(), False
    with new_folder(s.out):
        pass
    try:
        with open_tools(s, functions) as tools:
            asyncio.run(_design_all(s, corpus, garden, tools, progress))
        is_done = True
    finally:  # designs are dear, so an interruption keeps what is done
        garden.write()
        if not garden.designs:
            shutil.rmtree(garden.folder)
        elif not is_done:
            progress.say(f"{s.out} holds the {len(garden.designs)} drafts that were done.")
    return Harvest.of(garden.designs.values(), str(s.out))


async def _design_all(
    s: DesignSettings, corpus: Corpus | None, garden: Garden, tools: Tools, progress: Progress
) -> None:
    with open_projects(s, progress) as projects:
        progress.show("loading the policy", 0)
        async with open_writer(s) as writer, open_policy(s, tools, progress) as (policy, harness):
            writer = writer or Writer.of(policy, harness, s.mends)
            designer = Designer(writer, garden, Arena(harness, projects, tools), policy, s.memory)
            bed = Programs(garden, Worlds.of(projects), corpus, writer.is_small)
            for round, first in enumerate(range(0, s.count, s.cohort)):
                progress.show("designing", first / s.count)
                skill, label = bed.skills[round % len(bed.skills)], f"design/{s.seed}/{round}"
                designs, episodes = await designer.sow(bed, skill, range(s.count)[first:][: s.cohort], label)
                if not designs:
                    why = (episodes[0].score and episodes[0].score.reason) or episodes[0].ended
                    raise HuertoError(f"The Designer stopped answering: {why}")
                await together(designer.visit(bed, d, label) for d in designs if s.play and not d.refusal)
            if writer.is_small and all(design.refusal for design in garden.designs.values()):
                progress.say("A small model has to be taught to design. `huerto train --grow` does that.")


def corpus_named(name: str) -> Corpus | None:
    return None if name == NO_CORPUS else Corpus.named(name)


@asynccontextmanager
async def open_writer(settings: DesignerSettings) -> AsyncIterator[Writer | None]:
    flag, harness = "--designer-key-env", Harness.for_syntax("native")
    async with open_endpoint(settings.designer, settings.designer_key_env, flag) as policy:
        yield Writer.of(policy, harness, settings.mends) if policy else None
