"""The user's folder beside the agent's copy of it. This is the only code that writes to that folder."""

import os
import subprocess
import tempfile
from collections.abc import Collection, Sequence

from huerto.errors import HuertoError, InputError
from huerto.progress import Progress
from huerto.sandbox import Base, Workspace
from huerto.sandbox.diff import file_diff
from huerto.sandbox.entry import tidy
from huerto.sandbox.listing import ignored
from huerto.suite import Site


class Checkout:
    def __init__(self, site: Site) -> None:
        self.users = self.agents = Workspace(site.base)
        self._site = site
        self._written: set[str] = set()  # a snapshot would miss those of them that git ignores

    def changes(self, edited: Collection[str]) -> dict[str, str]:
        """Each file's diff. What a command left and git ignores, such as a log, is not a change."""
        paths, chosen = self.agents.differing(self.users), set(map(tidy, edited))
        litter = ignored(
            self._site.base.origin, [p for p in paths if not (self.users.exists(p) or p in chosen)]
        )
        return {p: file_diff(p, self.users.entry(p), self.agents.entry(p)) for p in paths if p not in litter}

    def write(self, paths: Sequence[str]) -> None:
        """All of these files or none, and never over a change that the user has made meanwhile."""
        if not paths:
            return
        after, folder = self.users.taking(self.agents, paths), self._site.base.origin
        # Inside a larger checkout, git would skip the patch's paths in silence. So it is shown none.
        done = subprocess.run(
            ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"],
            input=os.fsencode(after.diff(self.users)),
            cwd=folder,
            env=os.environ | {"GIT_DIR": os.devnull},
            capture_output=True,
            start_new_session=True,  # so that an interrupt cannot leave it half done
        )
        if done.returncode:
            raise HuertoError(f"The changes no longer fit {folder}: {os.fsdecode(done.stderr).strip()}")
        self.users = after
        self._written.update(paths)

    def refresh(self, progress: Progress) -> None:
        """Take in what the user has changed, under the agent's unwritten changes."""
        now = Workspace(Base.snapshot(self._site.base.origin, self._site.setup.scope, also=self._written))
        users = self.users.taking(now, now.differing(self.users))
        try:
            self.agents = users.apply(self.agents.diff(self.users))
        except InputError:
            progress.say(
                f"You have changed lines that the agent changed, so it goes on from yours. {self.keep()}"
            )
            self.agents = users
        self.users = users

    def keep(self) -> str:
        """Saves the unwritten changes, if there are any, and says where."""
        if not (patch := self.agents.diff(self.users)):
            return ""
        with tempfile.NamedTemporaryFile(prefix="huerto-", suffix=".patch", delete=False) as file:
            file.write(os.fsencode(patch))
        return f"The agent's unwritten changes are in {file.name}."
