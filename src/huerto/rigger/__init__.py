"""Reshapes tasks until a policy wins them about half of the time."""
