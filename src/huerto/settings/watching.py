"""The settings of `watch`."""

from pydantic import Field

from huerto.settings.base import Settings


class WatchSettings(Settings):
    url: str
    """The gateway's address, such as http://127.0.0.1:8000."""
    api_key_env: str | None = None
    """The environment variable that holds the gateway's key."""
    wait_minutes: float = Field(10, ge=0, lt=24 * 60)
    """An episode's edits are judged once it has been quiet this long."""
    once: bool = False
    """Make one pass and exit."""
