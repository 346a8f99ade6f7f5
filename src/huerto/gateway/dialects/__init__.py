"""The vendors' APIs. Each of `chat`, `responses` and `messages` is a `Dialect`."""
