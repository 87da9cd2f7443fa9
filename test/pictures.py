"""A real run's events, recorded once, for the tests of every picture."""

from dataclasses import replace
from functools import cache

import numpy as np
from arms import load

from cmax_ros.execution.observer import Observer
from cmax_ros.sim.run import run_scenario

EVENTS = [name for name in vars(Observer) if not name.startswith("_")]


class Recording(Observer):
    def __init__(self, name, cycles):
        self.events, self.scenario = [], load(name)
        self.cell, self.robot = self.scenario.cell, self.scenario.cell.robot
        for event in EVENTS:
            setattr(self, event, lambda *given, event=event: self.events.append((event, given)))
        self.report = run_scenario(self.scenario, cycles=cycles, observers=[self])

    def steps(self, observer):
        """Tell `observer` each event, and yield it afterwards."""
        for event, given in self.events:
            getattr(observer, event)(*given)
            yield event, given

    def tell(self, observer):
        list(self.steps(observer))
        return observer

    def given(self, name):
        return [given for event, given in self.events if event == name]

    def many_misses(self, count):
        """Copies of the run's first miss, scattered about it."""
        failure = next(o.transitions[-1] for _, o in self.given("executed") if o.missed)
        return [
            replace(
                failure,
                start=failure.start + shift,
                predicted=failure.predicted + shift,
                miss=replace(failure.miss, measured=failure.miss.measured + shift),
            )
            for shift in np.random.default_rng(0).normal(0, 0.3, (count, len(failure.start)))
        ]


@cache
def bumping_run():
    """Two cycles beside a panel that the scene lacks."""
    return Recording("hidden_1", 2)
