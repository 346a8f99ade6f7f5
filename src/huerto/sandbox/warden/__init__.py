"""The small process that stands between huerto and each command, outside the sandbox.

It runs as the top-level package `warden`, so it imports its own modules relatively, and otherwise
only quick parts of the standard library.
"""
