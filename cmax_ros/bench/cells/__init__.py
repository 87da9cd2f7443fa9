"""Whole pick-and-place cells in physics: every agent, beside OMPL and an oracle."""
