"""The benchmarks behind scripts/bench. They expect to be under tests/testbed."""
