"""Something that is missing from the scene.

It touches the arm where a miss ended, and nothing that the arm has swept. The belief is a set of
upright boxes drawn under those two conditions.
"""

import functools
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from cmax_ros.arm.collision.constraints import Constraints
from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.explanations.hypothesis import Hypothesis
from cmax_ros.arm.explanations.stuck_joint import motionless_joint
from cmax_ros.arm.explanations.surface import Surface
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.transition import Miss, Transition
from cmax_ros.arrays import Array, Indices, JointPath, Mask

DRAWS = 60_000  # boxes tried for each contact
KEPT = 2500  # of those that touch
TOUCH = 0.008  # m; how exactly the arm's surface is known
GRAZE = 0.003  # m; a motion that passes nearer than this is taken to hit
SHRINK = 0.02  # m off each side of a box, since routes add a clearance of their own
SIZES = (0.03, 0.9)  # m; sides are log-uniform between these
SQUARE = 0.75  # prior chance that a box faces the base's axes
STANDING = 0.8  # prior chance that it reaches the floor
ONE_CAUSE = 40.0  # how much likelier a box is for each further contact that it explains
FIRM_PUSH = 50.0  # N; a much gentler one is likelier to be the arm's own dynamics
NO_FIT = 0.05  # efforts that fit a push worse than this rule one out
WORLDS = 128
AVOIDED = (3, 6, 12, 24, 48)  # worlds that a route avoids, at each level of constraints
SWEPT = 2000  # the newest configurations that are known to be free
CONTACTS = 12  # the newest failures that are explained

Surfaces = Callable[[Part | None], Surface]


class _Contact(NamedTuple):
    boxes: Array  # that would have stopped the arm so
    points: Array  # where they touch it
    fit: float  # how well a push at those points accounts for the efforts


class UnseenObstacle:
    """Fits a failure that one push on the arm, against its motion, would account for."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._surface = functools.lru_cache(8)(functools.partial(Surface, robot))
        self._touching = functools.lru_cache(64)(self._draw_touching)
        self._unswept = functools.lru_cache(64)(self._drop_swept)
        self._surface(None).gaps(np.zeros((1, len(robot.joint_names))), np.ones((1, 7)), 0.0, 1.0)

    def plausibility(self, failure: Transition, successes: Sequence[Transition]) -> float:
        miss = failure.known_miss
        if (
            motionless_joint(self._robot, failure) is not None
            and len(failure.samples.positions) <= 1
        ):
            return 0.0
        fit = self._touching(failure).fit
        if fit < NO_FIT:
            return 0.0
        room = min(1.0, len(self._unswept(failure, tuple(successes))) / 20)
        return fit * room * (0.25 if miss.trigger == "error" else 1.0)  # a felt contact is surer

    def explain(
        self, failures: Sequence[Transition], successes: Sequence[Transition]
    ) -> Hypothesis | None:
        failures = failures[-CONTACTS:]
        own = [self._unswept(failure, tuple(successes)) for failure in failures]
        boxes = np.vstack(own)
        weights = np.concatenate([np.full(len(each), 1 / max(len(each), 1)) for each in own])
        possible = ~self._swept(boxes, failures)
        boxes = boxes[possible]
        weights = weights[possible]
        touches = np.array([_near(boxes, self._touching(each).points) for each in failures])
        if not touches.any():
            return None
        weights *= ONE_CAUSE ** touches.sum(axis=0)

        random = np.random.default_rng(0)
        worlds = np.zeros((WORLDS, len(boxes)), dtype=bool)
        for touching in touches[touches.any(axis=1)][::-1]:
            lacking = np.flatnonzero(~worlds[:, touching].any(axis=1))
            chances = weights * touching / weights[touching].sum()
            worlds[lacking, random.choice(len(boxes), len(lacking), p=chances)] = True
        used = worlds.any(axis=0)
        return Obstructed(self._surface, boxes[used], worlds[:, used])

    def _swept(self, boxes: Array, transitions: Sequence[Transition]) -> Mask:
        """Return which of `boxes` the arm has passed through in `transitions`."""
        swept = np.zeros(len(boxes), dtype=bool)
        for load in {each.load for each in transitions}:
            passed = [_passed(each) for each in transitions if each.load == load]
            if len(path := np.vstack(passed)[-SWEPT:]):
                path = np.random.default_rng(0).permutation(path)  # a hit then comes early
                floor = -TOUCH
                swept[~swept] = (
                    self._surface(load).gaps(path, boxes[~swept], floor, floor + 1e-4) <= floor
                )
        return swept

    def _drop_swept(self, failure: Transition, successes: tuple[Transition, ...]) -> Array:
        boxes = self._touching(failure).boxes
        return boxes[~self._swept(boxes, successes)]

    def _draw_touching(self, failure: Transition) -> _Contact:
        miss = failure.known_miss
        surface = self._surface(failure.load)
        random = np.random.default_rng(zlib.crc32(miss.measured.astype(np.float32).tobytes()))
        points, jacobians = surface.at(miss.measured)
        chosen = random.integers(len(points), size=DRAWS)
        boxes, normals = _boxes_at(points[chosen], random)
        fits, weights = _push_fits(miss, jacobians, chosen, normals)
        weights *= np.sqrt(boxes[:, 3:6].prod(axis=1))  # a larger thing is likelier to be hit
        likely = np.flatnonzero(weights > 0)
        gaps = surface.gaps(miss.measured[None], boxes[likely], -TOUCH, 0.0)
        likely = likely[gaps > -TOUCH]
        if not len(likely):
            return _Contact(boxes[:0], points[:0], 0.0)
        chances = weights[likely] / weights[likely].sum()
        kept = random.choice(likely, min(KEPT, len(likely) // 3 + 1), replace=False, p=chances)
        kept = kept[~self._swept(boxes[kept], [failure])]
        touched = points[np.unique(chosen[kept])]
        return _Contact(boxes[kept], touched, float(np.median(fits[kept])) if len(kept) else 0.0)


def _passed(transition: Transition) -> JointPath:
    stopped = [] if transition.miss is None else [transition.miss.measured]
    return np.vstack([transition.samples.positions, *stopped])


def _near(boxes: Array, points: Array) -> Mask:
    """Return which of `boxes` all but touch one of `points`."""
    near = np.zeros(len(boxes), dtype=bool)
    turn = np.exp(-1j * boxes[:, 6])
    reach = boxes[:, 3:6] + 2 * TOUCH
    for x, y, z in points:
        flat = (x - boxes[:, 0] + 1j * (y - boxes[:, 1])) * turn
        near |= (reach >= np.abs([flat.real, flat.imag, z - boxes[:, 2]]).T).all(axis=1)
    return near


def _boxes_at(points: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Draw a box with a face through each of `points`; return them, and those faces' normals."""
    count = len(points)
    rows = np.arange(len(points))
    halves = np.exp(random.uniform(np.log(SIZES[0]), np.log(SIZES[1]), (count, 3))) / 2
    yaws = np.where(random.random(count) < SQUARE, 0.0, random.uniform(0, np.pi / 2, count))
    axis = random.integers(3, size=count)
    side = random.choice([-1.0, 1.0], count)
    offsets = random.uniform(-1, 1, (count, 3))
    normals = np.zeros((count, 3))
    offsets[rows, axis] = normals[rows, axis] = side
    turn = Rotation.from_rotvec(np.outer(yaws, [0, 0, 1]))
    centres = points - turn.apply(offsets * halves)
    tops = centres[:, 2] + halves[:, 2]
    standing = (random.random(count) < STANDING) & (normals[:, 2] >= 0) & (tops > 2 * halves[:, 2])
    centres[standing, 2] = halves[standing, 2] = tops[standing] / 2
    return np.column_stack([centres, halves, yaws]), turn.apply(normals)


def _push_fits(
    miss: Miss, jacobians: Array, points: Indices, normals: Array
) -> tuple[Array, Array]:
    """Return how well a push at each of `points` fits the miss, and its weight along `normals`."""
    levers = np.einsum("pi,pij->pj", normals, jacobians[points])  # joint torques of a unit push
    approach = np.maximum(-levers @ miss.velocity, 0.0)
    if miss.felt and (miss.effort_jump is None or miss.trigger == "error"):
        gave_way = levers[:, miss.joint] * miss.error[miss.joint] > 0
        approach *= gave_way * np.minimum(np.abs(levers[:, miss.joint]) / 0.05, 1.0)
    if miss.effort_jump is None:
        return np.ones(len(points)), approach
    pushed = -miss.effort_jump / (np.linalg.norm(miss.effort_jump) + 1e-9)
    squares = jacobians @ jacobians.transpose(0, 2, 1) + 1e-3 * np.eye(3)
    forces = np.linalg.solve(squares, (jacobians @ pushed)[:, :, None])[:, :, 0]
    misfit = np.linalg.norm(np.einsum("pi,pij->pj", forces, jacobians) - pushed, axis=1)
    newtons = np.linalg.norm(forces, axis=1) * np.linalg.norm(miss.effort_jump)
    firm = np.clip((newtons / FIRM_PUSH) ** 2, 0.0, 1.0)
    fits = (np.exp(-0.5 * (misfit / 0.25) ** 2) * firm)[points]
    directions = forces / (np.linalg.norm(forces, axis=1, keepdims=True) + 1e-9)
    facing = np.einsum("pi,pi->p", directions[points], normals).clip(min=0.0) ** 2
    return fits, approach * (fits * facing + 0.001)


class Obstructed(Hypothesis):
    """Equally likely `worlds` (w, b), each a choice among `boxes` (b, 7)."""

    def __init__(self, surface: Surfaces, boxes: Array, worlds: Mask) -> None:
        self._surface = surface
        self._boxes = boxes
        self._worlds = worlds
        volume = _shape(self._most_typical())
        centre, size = (", ".join(f"{x:.2f}" for x in v) for v in (volume.pose[:3, 3], volume.size))
        text = f"an unseen obstacle probably fills about ({size}) m, or more, around ({centre})"
        self.diagnosis = Diagnosis("obstacle", text, volume=volume)

    def risk(self, path: JointPath, load: Part | None) -> float:
        hit = self._surface(load).gaps(path, self._boxes, GRAZE, GRAZE + 1e-4) <= GRAZE
        return float(self._worlds[:, hit].any(axis=1).mean())

    def cautions(self, load: Part | None, starts: JointPath, goals: JointPath) -> list[Constraints]:
        # The task is taken to be possible, so a box on the clearest start or goal is left out.
        avoidable = np.ones(len(self._boxes), dtype=bool)
        for ends in (starts, goals):
            gaps = [self._surface(load).gaps(end[None], self._boxes, 0.0, 1.0) for end in ends]
            avoidable &= max((gap > 2 * TOUCH for gap in gaps), key=np.count_nonzero)
        avoided = (avoidable & self._worlds[count : 2 * count].any(axis=0) for count in AVOIDED)
        cores = self._boxes.copy()
        cores[:, 3:6] = np.maximum(cores[:, 3:6] - SHRINK, 0.002)
        return [Constraints(obstacles=tuple(map(_shape, cores[each]))) for each in avoided]

    def _most_typical(self) -> Array:
        """Return the box that is nearest to all the others."""
        apart = np.abs(self._boxes[:, None, :6] - self._boxes[:, :6]).sum(axis=2)
        return np.asarray(self._boxes[np.argmin(apart @ self._worlds.sum(axis=0))])


def _shape(box: Array) -> Shape:
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec([0, 0, box[6]]).as_matrix()
    pose[:3, 3] = box[:3]
    return Shape("unseen obstacle", "box", 2 * box[3:6], pose)
