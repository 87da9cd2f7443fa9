"""Poses, solids, meshes and joint-space paths. Nothing here knows of a robot."""
