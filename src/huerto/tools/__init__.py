"""What an agent can do in a repository."""
