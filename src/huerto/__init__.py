"""Train coding agents with reinforcement learning."""
