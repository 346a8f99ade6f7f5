"""The harness and the one agent loop."""
