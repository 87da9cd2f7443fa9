"""A small graph of whole routes and proven edges, as a model for the search."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cmax_ros.arm.geometry.joint_paths import key, length, matching
from cmax_ros.arm.routing import Ends
from cmax_ros.arrays import JointPath, Joints, Mask

SOURCE, GOAL = b"source", b"goal"
FREE_STEP = 1e-9  # the search wants positive costs


@dataclass(frozen=True, eq=False)
class Link:
    """An action: follow `path` to the state `target`."""

    target: bytes
    path: JointPath
    cost: float  # rad of joint travel
    risk: Callable[[], float] = float  # of failing; worked out only if the search comes this way


class Roadmap:
    """States are configurations. SOURCE leads to each start, and each goal leads to GOAL."""

    def __init__(self, starts: Ends, goals: Ends, continuous: Mask) -> None:
        self._goals, self._continuous = goals, continuous
        self._links: defaultdict[bytes, list[Link]] = defaultdict(list)
        for start, cost in zip(*starts, strict=True):
            self._links[SOURCE].append(Link(key(start), start[None], cost + FREE_STEP))
            self._note_goal(start)

    def add(self, path: JointPath, risk: Callable[[], float] = float) -> tuple[bytes, Link]:
        """Add `path` as one action, and return its state and itself."""
        link = Link(key(path[-1]), path, length(path) + FREE_STEP, risk)
        self._links[key(path[0])].append(link)
        self._note_goal(path[-1])
        return key(path[0]), link

    def actions(self, state: bytes) -> list[Link]:
        return self._links[state]

    def successor(self, state: bytes, link: Link) -> bytes:
        return link.target

    def cost(self, state: bytes, link: Link) -> float:
        return link.cost

    def is_goal(self, state: bytes) -> bool:
        return state == GOAL

    def heuristic(self, state: bytes) -> float:
        return 0.0

    def _note_goal(self, joints: Joints) -> None:
        links, goal = (
            self._links[key(joints)],
            matching(joints, self._goals.joints, self._continuous),
        )
        if goal is not None and all(link.target != GOAL for link in links):
            links.append(Link(GOAL, joints[None], self._goals.costs[goal] + FREE_STEP))


def join(links: list[Link]) -> JointPath:
    """Return the waypoints of `links`, which begin at SOURCE."""
    return np.vstack([links[0].path, *(link.path[1:] for link in links[1:])])
