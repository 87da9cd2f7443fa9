"""The planner's model of a cell: the compiled checker, and the exact model behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, reduce

import numpy as np

from cmax_ros.arm import ik
from cmax_ros.arm.collision.checker import Checker, Upright
from cmax_ros.arm.exact import Collision, make_model
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.arm.job.inventory import Inventory, Leg, resting
from cmax_ros.arm.job.station import Station
from cmax_ros.arm.job.steps import PICK_AND_PLACE
from cmax_ros.arm.loader import equip
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.scenario import Cell
from cmax_ros.arm.scene.planning_scene import Scene
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import Array, JointPath, Joints
from cmax_ros.errors import InputError
from cmax_ros.execution.task_settings import TaskSettings

OFF_STOP = 0.003  # rad or m; a goal at a joint's limit would press on its hard stop
GOAL_SOLUTIONS = 32  # of IK, for a tool pose
BESIDE_PART = 0.001  # m
NEAR_MISS = 0.5  # share of the clearance within which a new obstacle stops a motion


class Workspace:
    """Checks motions in `cell`, whose obstacles are the scene and the parts at other stations.

    `stations` are those in use. Only the empty arm keeps clear of the parts that may lie at them.
    """

    def __init__(self, cell: Cell, settings: TaskSettings) -> None:
        self.cell = cell
        self.scene = Scene(cell.obstacles)
        self.inventory = cell.inventory()
        self.stations: Mapping[str, Station] = {}
        self.exact = make_model(settings.model, cell.robot, cell.obstacles)
        self._clearance = settings.clearance
        self._model = settings.model
        self._bare = cell.robot
        self._posted = {"cell": self.scene}  # by source
        self._taken = dict(self._posted)
        self._others: list[tuple[Station, Part]] = []  # the parts among the obstacles
        self._checkers: dict[Part | None, Checker] = {}
        first = next(self.inventory.legs(cell.steps or PICK_AND_PLACE, cell.part, None))
        self.change(cell.part, first.stations)

    def post(self, source: str, scene: Scene) -> None:
        """Replace what `source` adds to the scene, at the next `change`. Any thread may call it."""
        self._posted[source] = scene

    def posted(self, source: str) -> Scene:
        """Return what `source` last posted."""
        return self._posted[source]

    def newly_blocks(self, path: JointPath, load: Part | None, at_station: bool) -> bool:
        """Say whether what was posted since the last `change` is in the way. Any thread may ask."""
        posted = dict(self._posted)
        if posted == self._taken:
            return False
        scene = reduce(Scene.joined, posted.values())
        if scene.equipment != self.scene.equipment:
            return True
        known = set(self.scene.obstacles)
        new = [shape for shape in scene.obstacles if shape not in known]
        clearance = 0.0 if at_station else NEAR_MISS * self._clearance
        checker = Checker(self.cell.robot, new, load, clearance)
        return bool(new) and checker.first_blocked(path) is not None

    def stock(self, inventory: Inventory) -> None:
        """Take the parts to lie as `inventory` says; at stations not in use, from `change` on."""
        before = self.inventory.contents
        self.inventory = inventory
        if any(before.get(name) != inventory.contents.get(name) for name in self.stations):
            self._checkers.pop(None, None)

    def took(self, station: str) -> None:
        """Note that the arm has grasped the part at `station`."""
        self.stock(self.inventory.taken(station))

    def left(self, station: str, part: Part) -> None:
        """Note that the arm has let go of `part` at `station`."""
        self.stock(self.inventory.placed(station, part))

    def set_up_for(self, leg: Leg, loaded: bool = False) -> tuple[Part, Mapping[str, Station]]:
        """Return the arguments of `change` for `leg`.

        Moves alone keep the stations in use, less those whose parts a `loaded` arm must avoid.
        """
        if leg.part:
            return leg.part, leg.stations
        filled = self.inventory.contents if loaded else {}
        return self.cell.part, {n: each for n, each in self.stations.items() if n not in filled}

    def change(self, part: Part, stations: Mapping[str, Station]) -> bool:
        """Take these, the inventory and the newest scene, and say whether any of them is new."""
        posted = dict(self._posted)
        known = self.inventory.stations
        others = [
            (known[n], each) for n, each in self.inventory.contents.items() if n not in stations
        ]
        if posted != self._taken or others != self._others:
            scene = self.scene if posted == self._taken else reduce(Scene.joined, posted.values())
            self._take(scene, self.inventory.shapes(but=stations))
        elif part == self.cell.part and _same(stations, self.stations):
            return False
        first, second, *_ = [*(stations or known).values()] * 2
        pick = stations.get("pick", first).pose
        place = stations.get("place", second).pose
        self.cell = replace(self.cell, part=part, pick=pick, place=place)
        self._taken = posted
        self.stations = stations
        self._others = others
        self._checkers = {}
        return True

    def checker(self, load: Part | None) -> Checker:
        """Return the checker for routes between the stations."""
        if load not in self._checkers:
            cell = self.cell
            upright = None
            if cell.upright and load is not None:
                x, y, z = map(float, cell.pick[:3, 2])
                upright = Upright((x, y, z))
            obstacles = (*cell.obstacles, *self._resting_parts(load))
            self._checkers[load] = Checker(
                cell.robot, obstacles, load, self._clearance, upright=upright
            )
        return self._checkers[load]

    def collision(self, path: JointPath, load: Part | None, at_station: bool) -> Collision | None:
        """Ask the exact model. `at_station` lets the part rest, and the hand close in on it."""
        extra = () if at_station else self._resting_parts(load)
        return self.exact.collision(np.atleast_2d(path), load, at_station, extra)

    def crowds_parts(self, joints: Joints) -> bool:
        """Say whether the open hand all but touches a part at a station that is not in use."""
        parts = self.inventory.shapes(but=self.stations)
        return bool(parts) and not Checker(self.cell.robot, parts, None, BESIDE_PART).free(joints)

    def goals(self, goal: Array, load: Part | None, pinned: Mapping[int, float]) -> JointPath:
        """Return the free configurations that meet joint values or a tool pose.

        Raises InputError if there is none. Where they can, they keep the `pinned` joints' values.
        """
        robot = self.cell.robot
        if goal.ndim == 1:
            found = np.clip(goal, robot.lower + OFF_STOP, robot.upper - OFF_STOP)[None]
        else:
            found = _solutions(robot, tuple(goal.flat), tuple(pinned.items()))
            if not len(found):
                raise InputError("the goal pose is unreachable: it has no IK solution")
        checker = self.checker(load).replace(clearance=0.0)
        if not (free := checker.free_each(found)).any():
            collision = self.collision(found[0], load, at_station=False)
            reason = collision.text if collision else checker.objection(found[0])
            raise InputError(f"the goal is blocked: {reason}")
        return found[free]

    def accounts_for(self, transition: Transition) -> bool:
        """Say whether `transition` missed at something that the scene now has."""
        if (miss := transition.miss) is None:
            return False
        beyond = np.array([miss.onset, miss.commanded])
        return self.collision(beyond, transition.load, at_station=True) is not None

    def _take(self, scene: Scene, parts: Sequence[Shape]) -> None:
        robot = self.cell.robot
        obstacles = (*scene.obstacles, *parts)
        if scene.equipment == self.scene.equipment:
            self.exact.set_obstacles(obstacles)
        else:
            robot = equip(self._bare, scene)
            self.exact.close()
            self.exact = make_model(self._model, robot, obstacles)
        self.scene = scene
        self.cell = replace(self.cell, robot=robot, obstacles=obstacles)

    def _resting_parts(self, load: Part | None) -> Sequence[Shape]:
        shapes = []
        for name, station in self.stations.items() if load is None else ():
            if part := self.cell.part if station.is_open else self.inventory.contents.get(name):
                shapes.append(resting(part, station, name))
        return shapes


@lru_cache(maxsize=16)
def _solutions(
    robot: Robot, pose: tuple[float, ...], pinned: tuple[tuple[int, float], ...]
) -> JointPath:
    """Solve IK once for a goal, which is vetted, planned for and then checked on arrival."""
    goal = np.reshape(pose, (4, 4))
    found = ik.solutions(robot, goal, pinned=dict(pinned), count=GOAL_SOLUTIONS)
    if pinned and not len(found):
        return ik.solutions(robot, goal, count=GOAL_SOLUTIONS)
    return found


def _same(these: Mapping[str, Station], those: Mapping[str, Station]) -> bool:
    return these.keys() == those.keys() and all(
        each is those[name] or _fields(each) == _fields(those[name]) for name, each in these.items()
    )


def _fields(station: Station) -> list[object]:
    return [v.tobytes() if isinstance(v, np.ndarray) else v for v in vars(station).values()]
