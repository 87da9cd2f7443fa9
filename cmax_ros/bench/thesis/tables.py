"""Helpers for domains small enough to be held as arrays."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from cmax_ros.arrays import Array

Indices = NDArray[np.int64]


def grid_cells(shape: tuple[int, ...]) -> Indices:
    """Return the coordinates of each cell, in the order of the state numbers."""
    return np.indices(shape).reshape(len(shape), -1).T


def grid_successors(shape: tuple[int, ...], moves: Indices) -> Indices:
    """Return the (S, A) successors of an empty grid. Moves across its border stay put."""
    reached = grid_cells(shape)[:, None] + moves
    return np.asarray(np.ravel_multi_index(tuple(reached.T), shape, mode="clip")).T


def unit_moves(dimensions: int) -> Indices:
    """Return +1 and −1 along each axis in turn."""
    return np.kron(np.eye(dimensions, dtype=np.int64), [[1], [-1]])


def costs_to_goal(successors: Indices, costs: Array, goals: NDArray[np.bool_]) -> Array:
    """Return the exact value of each state, by Dijkstra's algorithm. Costs are positive."""
    sources, actions = np.nonzero(successors >= 0)
    order = np.argsort(successors[sources, actions], kind="stable")
    sources = sources[order]
    actions = actions[order]
    # Built by rows, so that parallel edges stay apart and are not summed.
    rows = np.searchsorted(successors[sources, actions], np.arange(len(goals) + 1))
    backwards = csr_array(
        (costs[sources, actions], sources.astype(np.int32), rows.astype(np.int32)),
        shape=(len(goals), len(goals)),
    )
    return dijkstra(backwards, indices=np.flatnonzero(goals), min_only=True)
