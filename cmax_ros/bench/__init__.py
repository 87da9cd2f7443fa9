"""The thesis's experiments, their baselines, and speed benchmarks."""
