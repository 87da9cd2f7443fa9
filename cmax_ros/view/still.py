"""Draw figures in perspective on matplotlib axes, with no display or GPU."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.ndimage import laplace
from scipy.spatial import ConvexHull

from cmax_ros.arm.exact.bodies import pybullet
from cmax_ros.arm.geometry.meshes import triangles
from cmax_ros.arrays import Array
from cmax_ros.view.drawing import FIELD_OF_VIEW
from cmax_ros.view.figures import TEXT, Dots, Figure, Lines, SolidFigure

WIDTH = 1400  # pixels
HEIGHT = 1100  # pixels
NEAR = 0.05  # m
FAR = 100.0  # m
POINTS_PER_METRE = 330  # turns a figure's width into matplotlib's unit
HIDDEN = 0.3  # opacity of what lies behind something else
BATCH = 20_000  # triangles that PyBullet takes at once


class Still:
    """One camera's view. Solids must be posed in the base frame."""

    def __init__(self, axes: Axes, eye: Array, target: Array) -> None:
        self._axes = axes
        self._view = pybullet.computeViewMatrix(eye, target, [0, 0, 1])
        self._lens = pybullet.computeProjectionMatrixFOV(
            np.degrees(FIELD_OF_VIEW), WIDTH / HEIGHT, NEAR, FAR
        )
        self._light = (eye - target) / np.linalg.norm(eye - target) + [0.2, -0.5, 0.9]
        self._depth = np.full((HEIGHT, WIDTH), FAR)

    def draw(self, subject: Sequence[SolidFigure], figures: Sequence[Figure]) -> None:
        """Draw `figures` in order, around a `subject` that shows through whatever hides it."""
        opaque = [each for each in figures if isinstance(each, SolidFigure) and each.opacity == 1]
        self._draw_opaque(subject, opaque)
        for order, figure in enumerate(figures, start=1):
            if isinstance(figure, Lines):
                self._draw_lines(figure, order)
            elif isinstance(figure, Dots):
                x, y, _ = self._project(figure.points).T
                area = (figure.width * POINTS_PER_METRE) ** 2
                self._axes.scatter(x, y, area, [figure.colour], edgecolors="white", zorder=order)
            elif figure.opacity < 1:
                self._draw_glass(figure, order)
        self._axes.set(xlim=(0, WIDTH), ylim=(HEIGHT, 0))
        self._axes.set_axis_off()

    def _draw_opaque(self, subject: Sequence[SolidFigure], others: Sequence[SolidFigure]) -> None:
        client = pybullet.connect(pybullet.DIRECT)
        try:
            alone, subject_depth = self._render(client, subject)
            image, self._depth = self._render(client, others)
        finally:
            pybullet.disconnect(client)
        hidden = (self._depth < subject_depth) & (subject_depth < 0.99 * FAR)
        image[hidden] += HIDDEN * (alone[hidden] - image[hidden])
        self._axes.imshow(image, interpolation="antialiased")

    def _render(self, client: int, solids: Sequence[SolidFigure]) -> tuple[Array, Array]:
        """Add `solids` to the world, and return its outlined image and its depths in m."""
        for solid in solids:
            _add(client, solid)
        _, _, rgba, buffer, _ = pybullet.getCameraImage(
            WIDTH, HEIGHT, self._view, self._lens,
            lightDirection=self._light, lightAmbientCoeff=0.66, lightDiffuseCoeff=0.4,
            lightSpecularCoeff=0.0, renderer=pybullet.ER_TINY_RENDERER,
            flags=pybullet.ER_NO_SEGMENTATION_MASK, physicsClientId=client,
        )  # fmt: skip
        image = np.reshape(rgba, (HEIGHT, WIDTH, 4))[..., :3] / 255
        depth = (
            FAR * NEAR / (FAR - (FAR - NEAR) * np.reshape(buffer, (HEIGHT, WIDTH)).astype(float))
        )
        outline = np.abs(laplace(1 / depth)) * depth > 0.004  # 1 / depth is linear on a plane
        image[outline] += 0.5 * (np.array(TEXT) - image[outline])
        return image, depth

    def _draw_lines(self, lines: Lines, order: int) -> None:
        ends = self._project(lines.segments)
        x, y, depth = ends.mean(axis=1).T
        pixel = y.clip(0, HEIGHT - 1).astype(int), x.clip(0, WIDTH - 1).astype(int)
        seen = depth < self._depth[pixel] + 0.01
        style = {"colors": [lines.colour], "linewidths": lines.width * POINTS_PER_METRE}
        for chosen, alpha, cap in ((~seen, HIDDEN, "butt"), (seen, 1.0, "round")):
            self._axes.add_collection(
                LineCollection(
                    list(ends[chosen, :, :2]), alpha=alpha, capstyle=cap, zorder=order, **style
                )
            )

    def _draw_glass(self, solid: SolidFigure, order: int) -> None:
        corners = self._project(triangles(solid.shape)[0])[:, :2]
        x, y = corners[ConvexHull(corners, qhull_options="QJ").vertices].T
        self._axes.fill(x, y, fc=(*solid.colour, solid.opacity), ec=solid.colour, zorder=order)

    def _project(self, points: Array) -> Array:
        """Return each point's column, row and depth."""
        matrix = np.reshape(self._view, (4, 4)) @ np.reshape(self._lens, (4, 4))
        x, y, _, depth = np.moveaxis(points @ matrix[:3] + matrix[3], -1, 0)
        depth = np.maximum(depth, NEAR)
        return np.stack([(1 + x / depth) * WIDTH / 2, (1 - y / depth) * HEIGHT / 2, depth], axis=-1)


def _add(client: int, solid: SolidFigure) -> None:
    vertices, faces = triangles(solid.shape)
    for first in range(0, len(faces), BATCH):
        corners = vertices[faces[first : first + BATCH]]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
        look = pybullet.createVisualShape(
            pybullet.GEOM_MESH,
            vertices=corners.reshape(-1, 3).tolist(),
            indices=list(range(3 * len(corners))),
            normals=np.repeat(normals, 3, axis=0).tolist(),
            rgbaColor=[*solid.colour, 1.0],
            physicsClientId=client,
        )
        pybullet.createMultiBody(baseVisualShapeIndex=look, physicsClientId=client)
