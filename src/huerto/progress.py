"""How long work tells its user what it is doing. The CLI draws it; the Python API is silent by default."""

from collections.abc import Mapping


class Progress:
    """Takes every report and shows none."""

    def say(self, text: str) -> None:
        """A line to keep."""

    def confirm(self, question: str) -> bool:
        """No, unless someone is there to say yes."""
        return False

    def show(self, activity: str, share: float, figures: Mapping[str, str] | None = None) -> None:
        """How far the present activity has come, from 0 to 1."""
