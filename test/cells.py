"""Whole tasks on a simulated arm, for tests."""

from dataclasses import replace

from arms import load

from cmax_ros.execution.observer import Observer
from cmax_ros.execution.task_settings import TaskSettings
from cmax_ros.sim.run import simulated_task


def task_in(name, truth=None, settings=None, **options):
    """Open a task in the shipped cell `name`, with `truth` added to its simulation section."""
    scenario = load(name)
    scenario = replace(scenario, simulation={**scenario.simulation, **(truth or {})})
    return simulated_task(scenario, TaskSettings(**(settings or {})), **options)


def run_in(name, cycles=1, truth=None, settings=None, **options):
    with task_in(name, truth, settings, **options) as (task, _):
        return task.pick_place(cycles)


def failures(report):
    return [cycle.failed_motions for cycle in report.cycles]


class Recorder(Observer):
    """Keeps each motion with its outcome, and calls `hooks[phase]` as that phase begins."""

    def __init__(self):
        self.motions, self.pauses, self.hooks = [], [], {}

    def phase(self, cycle, name):
        self.hooks.pop(name, lambda: None)()

    def executed(self, motion, outcome):
        self.motions.append((motion, outcome))

    def paused(self, fault):
        self.pauses.append(fault)
        self.hooks["paused"]()
