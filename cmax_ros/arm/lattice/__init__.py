"""A joint lattice, as a graph for the thesis's agents."""
