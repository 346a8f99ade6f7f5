"""Warm start, reinforcement learning and the held-out report."""
