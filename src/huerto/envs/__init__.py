"""The worlds in which episodes take place."""
