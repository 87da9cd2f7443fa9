"""Put the picture of a snapshot on a viser page."""

from html import escape

import numpy as np
import viser

from cmax_ros.arm.geometry.meshes import triangles
from cmax_ros.arm.geometry.poses import quaternion
from cmax_ros.arm.model.robot import Robot
from cmax_ros.view import drawing
from cmax_ros.view.figures import LEGEND, Colour, Figure, Layer, Lines, SolidFigure
from cmax_ros.view.picture import LAYERS, Picture
from cmax_ros.view.recorder import Snapshot

STYLE = "padding: 0.3em 0.8em; font-size: 0.85em; line-height: 1.5; overflow-wrap: anywhere"


class Page:
    """Nodes are named by number, and text is escaped: users' names never become markup or paths."""

    def __init__(self, server: viser.ViserServer, robot: Robot) -> None:
        self._server = server
        self._robot = robot
        self._picture = Picture()
        self._shown: Snapshot | None = None
        self._links = {
            link: server.scene.add_frame(f"/links/{index}", show_axes=False)
            for index, link in enumerate(robot.tree.bodies)
        }
        self._nodes: dict[str, list[viser.SceneNodeHandle]] = {}
        self._status = server.gui.add_html("")
        keys = (
            f'<span style="color: rgb{_bytes(colour)}">&#9632;</span> {text}'
            for colour, text in LEGEND.items()
        )
        server.gui.add_html(f'<div style="{STYLE}">{"<br>".join(keys)}</div>')
        with server.gui.add_folder("Show", expand_by_default=False):
            self._boxes = {name: server.gui.add_checkbox(name, True) for name in ("arm", *LAYERS)}
        for box in self._boxes.values():
            box.on_update(lambda _: self._apply_boxes())
        _light(server.scene)
        self._draw("arm", drawing.arm(robot))

    def show(self, snapshot: Snapshot) -> None:
        """Bring the page up to `snapshot`, sending only what has changed."""
        if snapshot is self._shown:
            return
        self._shown = snapshot
        headline, *lines = map(escape, snapshot.status)
        with self._server.atomic():
            for name, layer in self._picture.changes(snapshot).items():
                self._draw(name, layer)
            self._pose_arm(snapshot)
            text = "<br>".join([f"<b>{headline}</b>", *lines])
            self._status.content = f'<div style="{STYLE}">{text}</div>'

    def _pose_arm(self, snapshot: Snapshot) -> None:
        assert snapshot.joints is not None
        gripper = self._robot.gripper
        fingers = None
        if gripper and snapshot.part_at is None:
            fingers = gripper.position(snapshot.cell.part.size[1])
        for link, pose in self._robot.link_poses(snapshot.joints, fingers).items():
            frame = self._links[link]
            frame.position = pose[:3, 3]
            frame.wxyz = np.roll(quaternion(pose), 1)

    def _draw(self, name: str, layer: Layer) -> None:
        """A node takes the place of the one with its path, so nothing flickers."""
        paths = [f"{self._parent(figure)}/{name}{index}" for index, figure in enumerate(layer)]
        for node in self._nodes.get(name, []):
            if node.name not in paths:
                node.remove()
        visible = self._boxes[name].value
        self._nodes[name] = [self._add(*each, visible) for each in zip(paths, layer, strict=True)]

    def _parent(self, figure: Figure) -> str:
        return (
            self._links[figure.link].name if isinstance(figure, SolidFigure) and figure.link else ""
        )

    def _add(self, path: str, figure: Figure, visible: bool) -> viser.SceneNodeHandle:
        scene = self._server.scene
        colour = _bytes(figure.colour)
        if isinstance(figure, SolidFigure):
            return scene.add_mesh_simple(
                path,
                *triangles(figure.shape),
                color=colour,
                opacity=figure.opacity if figure.opacity < 1 else None,
                flat_shading=True,
                visible=visible,
            )
        if isinstance(figure, Lines):
            return scene.add_line_segments(
                path, figure.segments, colour, thickness=figure.width, visible=visible
            )
        return scene.add_point_cloud(
            path,
            figure.points,
            colour,
            point_size=figure.width,
            point_shape="circle",
            precision="float32",
            visible=visible,
        )

    def _apply_boxes(self) -> None:
        for name, nodes in list(self._nodes.items()):
            for node in nodes:
                node.visible = self._boxes[name].value


def _light(scene: viser.SceneApi) -> None:
    """Plain lights: a white arm stands out against the page, and a browser without a GPU copes."""
    scene.configure_environment_map(None)
    scene.configure_default_lights(enabled=False, cast_shadow=False)
    scene.add_light_ambient("/ambient", intensity=0.7)
    scene.add_light_directional("/key", position=(2.0, -1.5, 2.0), intensity=1.9)
    scene.add_light_directional("/fill", position=(-1.0, 2.0, 0.5), intensity=0.6)


def _bytes(colour: Colour) -> tuple[int, int, int]:
    red, green, blue = (round(255 * share) for share in colour)
    return red, green, blue
