"""Environments that are not repositories. Their code runs in the sandbox."""
