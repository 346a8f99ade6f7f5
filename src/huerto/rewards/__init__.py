"""What an episode earns, by named terms, and which of its turns earned it."""
