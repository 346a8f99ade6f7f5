"""Learning from live use: signals, the cycle, its gate and its canary."""
