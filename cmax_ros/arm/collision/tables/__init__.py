"""Describe a robot and a scene to the kernels."""
