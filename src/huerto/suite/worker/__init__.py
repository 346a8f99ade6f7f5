"""The program that runs inside the sandbox, under the repository's own interpreter.

It is copied out under another name, so it imports only the standard library, pytest and itself.
"""
