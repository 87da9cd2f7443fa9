"""The race track: a fixed road that the model knows, and walls and ice that it does not."""

import functools

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from cmax_ros.arrays import Array
from cmax_ros.bench.thesis import car
from cmax_ros.bench.thesis.tables import Indices, costs_to_goal, grid_cells
from cmax_ros.planning.agents import Rtaa
from cmax_ros.planning.model import ArrayModel

SHAPE = (car.CELLS, car.CELLS, car.HEADINGS)
RADII = [3, *[2] * 10, 3]  # m, every 30°
TILES = 306  # along the road
HALF_WIDTH = 1 / 3  # m
VERGE = 0.2  # m of grass between the road and its walls
START = int(np.ravel_multi_index((90, 35, 15), SHAPE))
CHECKPOINTS = ((7, 50), (91, 44))
REACH = 2  # cells from a checkpoint
OFF_ROAD = 100.0  # the cost of a tick there
ICE = 0.1  # of the dry grip
EXPANSIONS = 100


@functools.cache
def road() -> tuple[Indices, Array]:
    """Return, for each cell, its nearest tile and its metres outwards from the centre line."""
    angles = np.linspace(0, 2 * np.pi, len(RADII) + 1)
    radii = np.array([*RADII, RADII[0]])
    waypoints = radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    along = np.r_[0, np.linalg.norm(np.diff(waypoints, axis=0), axis=1).cumsum()]
    waypoints[-1] = waypoints[0]
    spline = CubicSpline(along, waypoints, bc_type="periodic")
    centres = spline(np.linspace(0, along[-1], TILES, endpoint=False))
    points = (grid_cells(SHAPE[:2]) + 0.5) * car.CELL + car.CORNER
    distances, tiles = KDTree(centres).query(points)
    outside = np.linalg.norm(points, axis=1) > np.linalg.norm(centres[tiles], axis=1)
    return tiles.reshape(SHAPE[:2]), np.where(outside, distances, -distances).reshape(SHAPE[:2])


@functools.cache
def predictions() -> tuple[Indices, Array]:
    """Return the model's successors and costs: each primitive as on dry, open ground."""
    cells = grid_cells(SHAPE[:2])
    prices = np.where(np.abs(road()[1]) <= HALF_WIDTH, 1.0, OFF_ROAD)
    widest = max(len(car.primitives(heading)) for heading in range(car.HEADINGS))
    successors = np.full((len(cells), car.HEADINGS, widest), -1)
    costs = np.zeros(successors.shape)
    for heading in range(car.HEADINGS):
        for action, primitive in enumerate(car.primitives(heading)):
            x, y = (cells[:, None] + primitive.cells).clip(0, car.CELLS - 1).T
            end = (x[-1], y[-1], primitive.heading)
            successors[:, heading, action] = np.ravel_multi_index(end, SHAPE)
            costs[:, heading, action] = prices[x, y].sum(axis=0)
    return successors.reshape(-1, widest), costs.reshape(-1, widest)


@functools.cache
def legs(practice: int | None) -> list[ArrayModel]:
    """Return the task of reaching each checkpoint.

    Its initial values are those that RTAA* has learned, from zero, after `practice` laps in the
    model. With None they are the model's exact values.
    """
    successors, costs = predictions()
    cells = grid_cells(SHAPE)[:, :2]
    goals = [np.abs(cells - checkpoint).sum(axis=1) <= REACH for checkpoint in CHECKPOINTS]
    if practice is None:
        values = [costs_to_goal(successors, costs, each) for each in goals]
    else:
        agents = [Rtaa(ArrayModel(successors, costs, each, 0.0), EXPANSIONS) for each in goals]
        state = START
        for agent in agents * practice:
            state = agent.run(state, agent.model.successor).states[-1]
        values = [np.array([agent.value(s) for s in range(len(cells))]) for agent in agents]
    return [ArrayModel(successors, costs, *each) for each in zip(goals, values, strict=True)]


class Track:
    """One scattering of ice, drawn from `seed`. A state numbers a cell of SHAPE."""

    def __init__(self, seed: int, ice: float = ICE) -> None:
        rng = np.random.default_rng(seed)
        tiles, offsets = road()
        self.friction = (np.abs(offsets) <= HALF_WIDTH + VERGE).astype(float)
        for patch in range(5):
            full = patch < 2
            length = rng.integers(5, 11) if full else rng.integers(3, 7)
            low = -HALF_WIDTH if full else rng.uniform(-HALF_WIDTH, HALF_WIDTH)
            high = HALF_WIDTH if full else rng.uniform(low, HALF_WIDTH)
            along = (tiles - rng.integers(TILES)) % TILES < length
            self.friction[along & (low <= offsets) & (offsets <= high)] = ice
        self.execute = functools.cache(self._drive)

    def _drive(self, state: int, action: int) -> int:
        cell, heading = divmod(state, car.HEADINGS)
        x, y = divmod(cell, car.CELLS)
        controls = car.primitives(heading)[action].controls
        x, y, heading = map(round, car.drive(x, y, heading, controls, self.friction)[-1].tolist())
        return (x * car.CELLS + y) * car.HEADINGS + heading % car.HEADINGS
