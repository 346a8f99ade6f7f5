"""Watches what a policy does while it learns, and says when it learns the wrong thing."""
