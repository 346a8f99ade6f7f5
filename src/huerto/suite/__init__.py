"""Runs a repository's tests on any workspace, in the sandbox, and says where a failure points."""

from huerto.suite.report import Check, Outcome, Report, Suspect
from huerto.suite.suite import Suite

__all__ = ["Check", "Outcome", "Report", "Suite", "Suspect"]
