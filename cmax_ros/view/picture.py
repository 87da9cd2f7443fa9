"""The picture of a moment, as named layers. RViz and the browser both show exactly these."""

from collections.abc import Callable
from operator import is_

import numpy as np

from cmax_ros.view import drawing, figures
from cmax_ros.view.figures import Layer
from cmax_ros.view.story import Moment

LAYERS = ("scene", "part", "plan", "trace", "incorrect", "diagnosis")


class Picture:
    """Draws one moment after another, redoing only the layers whose subject has changed."""

    def __init__(self) -> None:
        self._subjects: dict[str, tuple[object, ...]] = {}

    def changes(self, moment: Moment) -> dict[str, Layer]:
        """Return the layers that differ from those of the moment before; at first, all."""
        cell, robot = moment.cell, moment.cell.robot
        changed: dict[str, Layer] = {}

        def layer(name: str, subject: tuple[object, ...], draw: Callable[[], Layer]) -> None:
            if name not in self._subjects or not all(map(is_, subject, self._subjects[name])):
                changed[name], self._subjects[name] = draw(), subject

        plans = [] if moment.plan is None else [moment.plan]
        misses = (
            np.array([each.start, each.predicted, each.known_miss.measured])
            for each in moment.incorrect
        )
        volumes = (each.volume for each in moment.diagnosis if each.volume)
        layer("scene", (cell,), lambda: drawing.scene(cell))
        layer(
            "part", (cell, moment.part_at), lambda: drawing.part(robot, cell.part, moment.part_at)
        )
        layer("plan", (moment.plan,), lambda: drawing.routes(robot, plans, figures.PLAN, 0.004))
        layer(
            "trace",
            (moment.traces,),
            lambda: drawing.routes(robot, moment.traces, figures.TRACE, 0.006),
        )
        layer("incorrect", (moment.incorrect,), lambda: drawing.incorrect(robot, list(misses)))
        layer("diagnosis", (moment.diagnosis,), lambda: drawing.suspected(volumes))
        return changed
