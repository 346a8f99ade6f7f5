"""The worker, which runs in the sandbox under the user's interpreter.

It is copied there as a top-level package, so it imports its own modules relatively, and otherwise only
the standard library. Each episode is a fork of the process that loaded the file, and so shares no state.
"""
