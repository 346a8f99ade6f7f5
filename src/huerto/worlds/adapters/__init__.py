"""Other libraries' environments, as plain environment files. Each is sent to the sandbox as text."""
