"""Repair tasks: made from a repository's own code and tests, kept in files, and graded."""

from huerto.tasks.files import Prediction, read_predictions, read_tasks, write_tasks
from huerto.tasks.make import make_tasks
from huerto.tasks.mutate import Mutation, mutations
from huerto.tasks.operators import KINDS
from huerto.tasks.verify import Suites, broken_workspace, grade, verify

__all__ = [
    "KINDS",
    "Mutation",
    "Prediction",
    "Suites",
    "broken_workspace",
    "grade",
    "make_tasks",
    "mutations",
    "read_predictions",
    "read_tasks",
    "verify",
    "write_tasks",
]
