"""Tasks: made from a repository's own code and tests, kept in files, and graded."""

from huerto.tasks.files import Prediction, read_predictions, read_tasks, write_tasks
from huerto.tasks.grading import grade, project_of, ready
from huerto.tasks.make import make_tasks
from huerto.tasks.mutate import Mutation, mutations
from huerto.tasks.operators import KINDS
from huerto.tasks.states import reference_of, start_of
from huerto.tasks.verify import verify

__all__ = [
    "KINDS",
    "Mutation",
    "Prediction",
    "grade",
    "make_tasks",
    "mutations",
    "project_of",
    "read_predictions",
    "read_tasks",
    "ready",
    "reference_of",
    "start_of",
    "verify",
    "write_tasks",
]
