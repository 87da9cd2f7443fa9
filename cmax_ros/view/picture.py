"""The picture of a snapshot, as named layers. RViz and the browser both show exactly these."""

from collections.abc import Callable
from operator import is_

import numpy as np

from cmax_ros.view import drawing, figures
from cmax_ros.view.figures import Layer
from cmax_ros.view.recorder import Snapshot

LAYERS = ("scene", "part", "plan", "trace", "incorrect", "diagnosis")


class Picture:
    """Draws one snapshot after another, redoing only the layers whose subject has changed."""

    def __init__(self) -> None:
        self._subjects: dict[str, tuple[object, ...]] = {}

    def changes(self, snapshot: Snapshot) -> dict[str, Layer]:
        """Return the layers that differ from those of the snapshot before; at first, all."""
        cell = snapshot.cell
        robot = snapshot.cell.robot
        changed: dict[str, Layer] = {}

        def layer(name: str, subject: tuple[object, ...], draw: Callable[[], Layer]) -> None:
            if name not in self._subjects or not all(map(is_, subject, self._subjects[name])):
                changed[name] = draw()
                self._subjects[name] = subject

        plans = [] if snapshot.plan is None else [snapshot.plan]
        misses = (
            np.array([each.start, each.predicted, each.known_miss.measured])
            for each in snapshot.incorrect
        )
        volumes = (each.volume for each in snapshot.diagnosis if each.volume)
        layer("scene", (cell,), lambda: drawing.scene(cell))
        layer(
            "part",
            (cell, snapshot.part_at),
            lambda: drawing.part(robot, cell.part, snapshot.part_at),
        )
        layer("plan", (snapshot.plan,), lambda: drawing.routes(robot, plans, figures.PLAN, 0.004))
        layer(
            "trace",
            (snapshot.traces,),
            lambda: drawing.routes(robot, snapshot.traces, figures.TRACE, 0.006),
        )
        layer("incorrect", (snapshot.incorrect,), lambda: drawing.incorrect(robot, list(misses)))
        layer("diagnosis", (snapshot.diagnosis,), lambda: drawing.suspected(volumes))
        return changed
