"""Choose among the approaches to the two stands, by what experience says of them."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cmax_ros.arm.belief import Belief
from cmax_ros.arm.belief.fault_model import DOOMED, FAILURE_PRICE, FaultModel
from cmax_ros.arm.geometry.joint_paths import key, matching
from cmax_ros.arm.routing import Ends
from cmax_ros.arrays import Joints, Mask
from cmax_ros.errors import InputError
from cmax_ros.execution.task.grasps import HALF_TURN, Approach, approaches
from cmax_ros.execution.task.workspace import Workspace

Stand = Literal["pick", "place"]
RISK_BAND = 0.1  # approaches this much riskier than the safest are passed over


@dataclass(frozen=True, eq=False)
class Options:
    """The best approaches to a stand."""

    approaches: list[Approach]
    ends: Ends  # above the stand, one for each approach
    doubt: float  # 0 if they are expected to work; else how firmly they are expected to fail
    continuous: Mask  # the joints that may arrive whole turns away

    def at(self, joints: Joints) -> Approach | None:
        """Return the approach that starts at `joints`, but for whole turns of continuous joints."""
        if (
            not self.approaches
            or (index := matching(joints, self.ends.joints, self.continuous)) is None
        ):
            return None
        approach = self.approaches[index]
        turns = np.round((joints - approach.above) / (2 * np.pi))
        return Approach(approach.down + 2 * np.pi * turns) if turns.any() else approach

    def only(self, approach: Approach) -> "Options":
        return replace(self, approaches=[approach], ends=Ends.free(approach.above[None]))

    def without(self, unreachable: set[bytes]) -> "Options":
        kept = [i for i, each in enumerate(self.approaches) if key(each.above) not in unreachable]
        ends = Ends(self.ends.joints[kept], self.ends.costs[kept])
        return Options(
            [self.approaches[i] for i in kept],
            ends,
            self.doubt if kept else np.inf,
            self.continuous,
        )


class Stands:
    """The two stands of a cell. A `turned` grasp takes the part from its other side."""

    def __init__(self, workspace: Workspace, near: Joints | None = None) -> None:
        self._workspace, self._near = workspace, near
        self._approaches = functools.lru_cache(16)(self._solve)
        self._options: Callable[[FaultModel], dict[tuple[Stand, bool], Options]]
        self._options = functools.lru_cache(1)(lambda _: {})

    def check(self, *stands: Stand) -> None:
        """Raise InputError unless the model lets one grasp serve all of `stands`."""
        for stand in stands:
            found = self._approaches(stand, False, ())
            if isinstance(found, InputError) and not all(
                self._with_pins(each, True, {}) for each in stands
            ):
                raise found

    def options(self, stand: Stand, turned: bool, belief: Belief) -> Options:
        """Return the best approaches, ranked once for each fault model."""
        ranked = self._options(belief.faults)
        if (stand, turned) not in ranked:
            ranked[stand, turned] = self._rank(stand, turned, belief)
        return ranked[stand, turned]

    def _solve(
        self, stand: Stand, turned: bool, pinned: tuple[tuple[int, float], ...]
    ) -> list[Approach] | InputError:
        pose = getattr(self._workspace.cell, stand) @ (HALF_TURN if turned else np.eye(4))
        try:
            return approaches(self._workspace, stand, pose, self._near, dict(pinned))
        except InputError as error:
            return error

    def _rank(self, stand: Stand, turned: bool, belief: Belief) -> Options:
        found = self._with_pins(stand, turned, belief.faults.pinned)
        found = found or self._with_pins(stand, turned, {})  # the hypothesis gives way
        continuous = self._workspace.cell.robot.continuous
        if not found:
            return Options([], Ends.free(np.empty((0, 0))), np.inf, continuous)
        evidences, risks = np.array([self._prospects(stand, each, belief) for each in found]).T
        doubts = evidences + np.where(risks > DOOMED, risks, 0.0)
        best = np.flatnonzero(doubts == doubts.min())
        best = best[risks[best] <= risks[best].min() + RISK_BAND]
        chosen = [found[i] for i in best]
        costs = np.array([each.travel for each in chosen]) + FAILURE_PRICE * risks[best]
        return Options(
            chosen, Ends(np.array([each.above for each in chosen]), costs), doubts.min(), continuous
        )

    def _with_pins(self, stand: Stand, turned: bool, pinned: Mapping[int, float]) -> list[Approach]:
        found = self._approaches(stand, turned, tuple(sorted(pinned.items())))
        return [] if isinstance(found, InputError) else found

    def _prospects(self, stand: Stand, approach: Approach, belief: Belief) -> tuple[float, float]:
        """Return the evidence that `approach` has failed, and the risk that it will."""
        part = self._workspace.cell.part
        loads = (None, part) if stand == "pick" else (part, None)
        moves = list(zip((approach.down, approach.up), loads, strict=True))
        evidence = sum(belief.experience.evidence(*move) for move in moves)
        untried = [move for move in moves if not belief.experience.is_proven(*move)]
        return evidence, max((belief.faults.risk(*move) for move in untried), default=0.0)
