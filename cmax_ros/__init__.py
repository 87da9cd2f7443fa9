"""Finish an arm's job when its planning model is wrong."""
