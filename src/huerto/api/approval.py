"""Tells a huerto gateway how much of its work the user accepted."""

from collections.abc import Collection, Mapping

from huerto.errors import HuertoError
from huerto.policies.endpoint import EndpointPolicy
from huerto.progress import Progress


class Approval:
    """Of one conversation. What was declined is offered again in the next patch, so it counts only there."""

    def __init__(self, policy: EndpointPolicy, progress: Progress) -> None:
        self._policy, self._progress = policy, progress
        self._accepted = 0

    async def report(self, files: Mapping[str, str], accepted: Collection[str]) -> None:
        self._accepted += sum(_changed_lines(files[path]) for path in accepted)
        declined = sum(_changed_lines(patch) for path, patch in files.items() if path not in accepted)
        if total := self._accepted + declined:
            try:
                await self._policy.send_kept(self._accepted / total)
            except HuertoError as error:
                self._progress.say(f"Your feedback was not sent: {error}")


def _changed_lines(patch: str) -> int:
    """A change with no lines, as of a binary file, counts as one."""
    return max(sum(line.startswith(("+", "-")) for line in patch.partition("\n@@")[2].split("\n")), 1)
