"""Offsets to the command that cancel the error an arm repeats."""
