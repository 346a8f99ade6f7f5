"""The parts of `versus_trl.py`: one workload, the two sides that run it, and their figures."""
