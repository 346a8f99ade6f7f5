"""Small controlled experiments. Each is one short file over the public API."""
