"""Small controlled experiments. Each is one short file over a bench, which calls the public API."""
