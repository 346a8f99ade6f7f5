"""`python -m huerto`."""

from huerto.cli.main import main

main()
