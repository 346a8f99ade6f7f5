"""A stock transformers model that runs over a tree of tokens."""
