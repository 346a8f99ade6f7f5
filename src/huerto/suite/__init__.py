"""Runs a repository's tests on any workspace, in the sandbox, and says where a failure points."""

from huerto.suite.command import CommandSuite
from huerto.suite.project import AnySuite, Project, Projects
from huerto.suite.report import Check, Outcome, Report, Suspect
from huerto.suite.site import Site
from huerto.suite.suite import Suite

__all__ = [
    "AnySuite",
    "Check",
    "CommandSuite",
    "Outcome",
    "Project",
    "Projects",
    "Report",
    "Site",
    "Suite",
    "Suspect",
]
