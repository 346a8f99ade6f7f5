"""What can take a turn: our engine, a chat endpoint, or a script."""
