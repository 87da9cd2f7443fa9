"""When a driver fails around a miss: did the arm itself fail, or was it only stopped?"""

from collections.abc import Sequence

import numpy as np

from cmax_ros.arm.trajectory.primitives import rows_at
from cmax_ros.arrays import Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.driver import GoalState, Reading
from cmax_ros.execution.executor.faults import LATCHED, TakeoverError
from cmax_ros.execution.executor.monitor import TrackingMonitor
from cmax_ros.execution.executor.onset import error_onset

RESISTANCE = 0.04  # share of its limit by which an effort rises when the arm meets something
SATURATED = 0.97  # share of its limit
RECENT = 0.15  # s before the error's onset from which to look for that rise
USUAL_LATENCY = 0.05  # s
PRESS = 0.01  # rad; a few mm of the tool
ALIVE = 0.25  # s of backing off, which prove that the controller was running at the miss


def died_of_contact(
    monitor: TrackingMonitor, fault: TaskError, effort_limits: Joints, trace: Sequence[Reading]
) -> bool:
    """Say whether the driver failed just as the arm met resistance, as some do on a reflex."""
    if fault.failure not in LATCHED or isinstance(fault, TakeoverError):
        return False
    return _stalled_at_station(monitor) or resisted(monitor, effort_limits, trace)


def miss_stands(
    monitor: TrackingMonitor, fault: TaskError, effort_limits: Joints, trace: Sequence[Reading]
) -> bool:
    """Say whether the monitor's miss was the arm's own, though `fault` then ended the back-off."""
    if fault.failure is Failure.REFLEX or fault.failure not in LATCHED:
        return True
    miss = monitor.readings[-1]
    backed_off = fault.failure is not Failure.UNRESPONSIVE and any(
        reading.goal is GoalState.ACTIVE and reading.progress > ALIVE
        for reading in trace
        if reading.time > miss.time + ALIVE
    )
    judged = miss.goal is GoalState.OUT_OF_TOLERANCE
    return backed_off or judged or died_of_contact(monitor, fault, effort_limits, trace)


def resisted(
    monitor: TrackingMonitor, effort_limits: Joints, trace: Sequence[Reading] = ()
) -> bool:
    """Say whether the efforts show the arm meeting resistance, just before it was stopped.

    One was at its limit, or their first sudden change pushed on along the motion. A controller
    that is merely stopped brakes, which changes them the other way. `trace` may hold later
    readings, of which late feedback makes the first relevant.
    """
    if len(monitor.readings) < 3:
        return False
    sent = monitor.sent
    log = monitor.log()
    errors = log.positions - rows_at(sent.times, sent.positions, log.phases)
    began = monitor.readings[error_onset(errors, monitor.noise)].time - RECENT
    end = monitor.readings[-1].time
    late = monitor.latency if monitor.latency_known else USUAL_LATENCY
    readings = [
        reading
        for reading in [*monitor.readings, *(each for each in trace if each.time > end)]
        if began - RECENT <= reading.time <= end + late and reading.efforts is not None
    ]
    if len(readings) < 3:
        return False

    ages = end - np.array([reading.time for reading in readings])
    phases = log.phases[-1] - ages
    efforts = np.array([reading.efforts for reading in readings])
    residuals = efforts - np.nan_to_num(rows_at(sent.times, monitor.motion.efforts, phases))
    earlier = residuals[: max(np.count_nonzero(ages > end - began), 1)]
    rises = residuals - np.median(earlier, axis=0)
    sudden = (np.abs(rises) > RESISTANCE * effort_limits + np.ptp(earlier, axis=0)).any(axis=1)
    onward = sent.position(phases[-1] + RECENT) - sent.position(phases[0])
    saturated = (np.abs(efforts[ages > USUAL_LATENCY]) > SATURATED * effort_limits).any()
    return bool(saturated or (sudden.any() and rises[sudden.argmax()] @ onward > 0))


def _stalled_at_station(monitor: TrackingMonitor) -> bool:
    """Say whether a running goal was aborted at a station, having barely left its start."""
    ran = any(reading.goal is GoalState.ACTIVE for reading in monitor.readings)
    if not (ran and monitor.trigger == "reflex" and monitor.motion.touches):
        return False
    return bool(np.abs(monitor.readings[-1].positions - monitor.origin).max() < PRESS)
