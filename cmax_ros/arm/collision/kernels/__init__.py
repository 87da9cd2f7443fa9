"""The compiled tests of a configuration or an edge, eight stretches at a time."""
