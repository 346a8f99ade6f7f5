"""What the benchmarks share: workloads, the two sides that run them, and their figures."""
