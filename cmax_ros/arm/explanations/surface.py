"""The moving arm's surface as points, and its distance from many candidate boxes at once."""

import itertools

import numpy as np

from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import Array, Indices, JointPath, Joints
from cmax_ros.compiled import kernel

SPACING = 0.015  # m between surface points
PATCH = 0.09  # m; points are grouped into cubes of this size


class Surface:
    """Points on the links and the held part. A box is a row of centre, half extents and yaw."""

    def __init__(self, robot: Robot, load: Part | None) -> None:
        self._robot = robot
        count = len(robot.joint_names)
        shapes = [(link.joint, shape) for link in robot.links() for shape in link.shapes]
        if load is not None:
            shapes.append((count - 1, load.at(robot.chain.tool)))
        clouds = [(joint, _cover(shape)) for joint, shape in shapes if joint >= 0]
        points = np.vstack([cloud for _, cloud in clouds])
        joints = np.concatenate([np.full(len(cloud), joint) for joint, cloud in clouds])
        cubes = np.column_stack([joints, np.floor(points / PATCH)])
        patches, patch = np.unique(cubes, axis=0, return_inverse=True)
        order = np.argsort(patch.ravel(), kind="stable")
        self._points = points[order]
        self.joints = joints[order]
        self._first_point = np.searchsorted(patch.ravel()[order], np.arange(len(patches) + 1))
        self._first_patch = np.searchsorted(patches[:, 0], np.arange(count + 1))
        self._patch_balls = _balls(self._points, self._first_point)
        self._joint_balls = _balls(self._points, self._first_point[self._first_patch])

    def at(self, joints: Joints) -> tuple[Array, Array]:
        """Return each point's position (p, 3) and Jacobian (p, 3, n)."""
        frames = self._robot.frames(joints)
        own = frames[self.joints]
        points = np.einsum("pij,pj->pi", own[:, :3, :3], self._points) + own[:, :3, 3]
        axes = frames[:, :3, 2]
        turning = np.cross(axes, points[:, None] - frames[:, :3, 3])
        columns = np.where(self._robot.prismatic[:, None], axes, turning)
        columns *= (np.arange(len(joints)) <= self.joints[:, None])[:, :, None]
        return points, columns.transpose(0, 2, 1)

    def gaps(self, path: JointPath, boxes: Array, floor: float, ceiling: float) -> Array:
        """Return each box's least distance from the arm along `path`, negative inside.

        Distances are clipped to between `floor` and `ceiling` m; a narrow range is quicker.
        """
        frames = self._robot.frames(path)
        tree = self._joint_balls, self._first_patch, self._patch_balls, self._first_point
        return _gaps(frames, *tree, self._points, np.ascontiguousarray(boxes), floor, ceiling)


def _cover(shape: Shape) -> Array:
    """Return points on the hulls of `shape`, about SPACING apart, edges and corners included."""
    clouds = []
    for vertices, faces in hulls(shape):
        corners = vertices[faces]
        sides = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
        divisions = np.ceil(sides / SPACING).astype(int).clip(min=1)
        clouds.append(vertices)
        for n in np.unique(divisions):
            grid = [(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)]
            clouds.append((np.array(grid) / n @ corners[divisions == n]).reshape(-1, 3))
    points = np.vstack(clouds)
    return points[np.unique(np.floor(points / SPACING), axis=0, return_index=True)[1]]


def _balls(points: Array, firsts: Indices) -> Array:
    """Return the centre and radius of a ball around each run of `points`."""
    balls = np.zeros((len(firsts) - 1, 4))
    for ball, (first, end) in zip(balls, itertools.pairwise(firsts), strict=True):
        if end > first:
            ball[:3] = (points[first:end].min(axis=0) + points[first:end].max(axis=0)) / 2
            ball[3] = np.linalg.norm(points[first:end] - ball[:3], axis=1).max()
    return balls


@kernel
def _gaps(
    frames: Array,
    joint_balls: Array,
    first_patch: Indices,
    patch_balls: Array,
    first_point: Indices,
    points: Array,
    boxes: Array,
    floor: float,
    ceiling: float,
) -> Array:
    gaps = np.empty(len(boxes))
    for b in range(len(boxes)):
        box = boxes[b, 0], boxes[b, 1], boxes[b, 2], boxes[b, 3], boxes[b, 4], boxes[b, 5]
        yaw = np.cos(boxes[b, 6]), np.sin(boxes[b, 6])
        gap = ceiling
        for step in range(len(frames)):
            for j in range(frames.shape[1] - 1, -1, -1):
                if _distance(frames, step, j, joint_balls, j, box, yaw) - joint_balls[j, 3] >= gap:
                    continue
                for k in range(first_patch[j], first_patch[j + 1]):
                    near = _distance(frames, step, j, patch_balls, k, box, yaw) - patch_balls[k, 3]
                    if near < gap and gap > floor:
                        for p in range(first_point[k], first_point[k + 1]):
                            gap = min(gap, _distance(frames, step, j, points, p, box, yaw))
            if gap <= floor:
                break
        gaps[b] = max(gap, floor)
    return gaps


@kernel
def _distance(
    f: Array, s: int, j: int, points: Array, p: int, box: tuple[float, ...], yaw: tuple[float, ...]
) -> float:
    """Signed maximum-norm distance from `box` of point `p`, carried by frame `f[s, j]`."""
    u = points[p, 0]
    v = points[p, 1]
    w = points[p, 2]
    x = f[s, j, 0, 0] * u + f[s, j, 0, 1] * v + f[s, j, 0, 2] * w + f[s, j, 0, 3] - box[0]
    y = f[s, j, 1, 0] * u + f[s, j, 1, 1] * v + f[s, j, 1, 2] * w + f[s, j, 1, 3] - box[1]
    z = f[s, j, 2, 0] * u + f[s, j, 2, 1] * v + f[s, j, 2, 2] * w + f[s, j, 2, 3] - box[2]
    along = yaw[0] * x + yaw[1] * y
    across = yaw[0] * y - yaw[1] * x
    return max(abs(along) - box[3], abs(across) - box[4], abs(z) - box[5])
