"""This folder goes on the import path of a command that is watched."""

from importlib import import_module

import_module("huerto_worker.checks").watch()
