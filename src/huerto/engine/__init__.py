"""Samples turns, many at once, from one tree of cached prefixes."""
