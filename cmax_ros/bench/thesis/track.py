"""The race track: a fixed road that the model knows, and walls and ice that it does not."""

import functools

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from cmax_ros.arrays import Array
from cmax_ros.bench.thesis import car
from cmax_ros.bench.thesis.tables import Indices, costs_to_goal, grid_cells
from cmax_ros.planning.model import ArrayModel

SHAPE = (car.CELLS, car.CELLS, car.HEADINGS)
RADII = [3, *[2] * 10, 3]  # m, every 30°
TILES, HALF_WIDTH = 306, 1 / 3  # along the road; m
START = (90, 35, 3)
VERGE = 0.3  # m beside the road that the model lets the car use
CHECKPOINTS, REACH = ((7, 50), (91, 44)), 2  # cells
OFF_ROAD = 100.0  # the cost of a tick there
ICE = 0.1  # of the dry grip


@functools.cache
def road() -> tuple[Indices, Array]:
    """Return, for each cell, its nearest tile and its distance outwards from the centre line."""
    angles = np.linspace(0, 2 * np.pi, len(RADII) + 1)
    radii = np.array([*RADII, RADII[0]])
    waypoints = radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    along = np.r_[0, np.linalg.norm(np.diff(waypoints, axis=0), axis=1).cumsum()]
    waypoints[-1] = waypoints[0]
    spline = CubicSpline(along, waypoints, bc_type="periodic")
    centres = spline(np.linspace(0, along[-1], TILES, endpoint=False))
    points = (grid_cells(SHAPE[:2]) + 0.5) * (car.CELL_X, car.CELL_Y) + (car.LEFT, car.BOTTOM)
    distances, tiles = KDTree(centres).query(points)
    outside = np.linalg.norm(points, axis=1) > np.linalg.norm(centres[tiles], axis=1)
    return tiles.reshape(SHAPE[:2]), np.where(outside, distances, -distances).reshape(SHAPE[:2])


@functools.cache
def lattice() -> tuple[Indices, Indices]:
    """Return the (x, y, heading) of each state, and the state at each of those, or -1."""
    kept = np.broadcast_to((np.abs(road()[1]) <= HALF_WIDTH + VERGE)[..., None], SHAPE)
    return np.argwhere(kept), np.where(kept, kept.cumsum().reshape(SHAPE) - 1, -1)


@functools.cache
def predictions() -> tuple[Indices, Array]:
    """Return the model's successors and costs: each primitive as on dry, open ground."""
    states, numbers = lattice()
    margin = car.CELLS // 2
    numbers = np.pad(numbers, [(margin, margin), (margin, margin), (0, 0)], constant_values=-1)
    prices = np.where(np.abs(road()[1]) <= HALF_WIDTH, 1.0, OFF_ROAD)
    prices = np.pad(prices, margin, constant_values=OFF_ROAD)
    successors = np.empty((len(states), len(car.primitives(0))), dtype=np.int64)
    costs = np.empty(successors.shape)
    for heading in range(car.HEADINGS):
        facing = states[:, 2] == heading
        for action, primitive in enumerate(car.primitives(heading)):
            x, y = (states[facing, None, :2] + primitive.cells + margin).T
            successors[facing, action] = numbers[x[-1], y[-1], primitive.heading]
            costs[facing, action] = prices[x, y].sum(axis=0)
    return successors, costs


def leg(checkpoint: tuple[int, int], successors: Indices) -> ArrayModel:
    """Return the task of reaching `checkpoint`, with the exact values of `successors`."""
    goals = np.abs(lattice()[0][:, :2] - checkpoint).sum(axis=1) <= REACH
    costs = predictions()[1]
    return ArrayModel(successors, costs, goals, costs_to_goal(successors, costs, goals))


class Track:
    """One scattering of ice. States are numbered as in `lattice`."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        tiles, offsets = road()
        self.friction = (np.abs(offsets) <= HALF_WIDTH).astype(float)
        for patch in range(5):
            full = patch < 2
            length = rng.integers(5, 11) if full else rng.integers(3, 7)
            low, high = (-1, 1) if full else np.sort(rng.uniform(-HALF_WIDTH, HALF_WIDTH, 2))
            icy = ((tiles - rng.integers(TILES)) % TILES < length) & (low <= offsets)
            self.friction[icy & (offsets <= high) & (self.friction > 0)] = ICE
        self.execute = functools.cache(self._drive)

    def _drive(self, state: int, action: int) -> int:
        x, y, heading = lattice()[0][state].tolist()
        controls = car.primitives(heading)[action].controls
        x, y, heading = map(round, car.drive(x, y, heading, *controls, self.friction)[-1])
        return int(lattice()[1][x, y, heading % car.HEADINGS])

    def true_successors(self) -> Indices:
        """Drive every primitive from every state on the road."""
        successors = np.full_like(predictions()[0], -1)
        x, y, _ = lattice()[0].T
        for state in np.flatnonzero(self.friction[x, y] > 0).tolist():
            successors[state] = [self._drive(state, a) for a in range(successors.shape[1])]
        return successors
