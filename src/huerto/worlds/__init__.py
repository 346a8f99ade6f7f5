"""Environments that are not repositories: a user's file, or a library's. Their code runs in the sandbox."""

from huerto.worlds.about import About, RealSystem, WorldFault
from huerto.worlds.env import TextEnv
from huerto.worlds.seeds import world_tasks
from huerto.worlds.source import is_world
from huerto.worlds.worlds import Worlds

__all__ = ["About", "RealSystem", "TextEnv", "WorldFault", "Worlds", "is_world", "world_tasks"]
