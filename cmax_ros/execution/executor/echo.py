"""Recognise feedback that is only a copy of the commands, however late or filtered."""

import numpy as np

from cmax_ros.arrays import Joints
from cmax_ros.execution.driver import Reading
from cmax_ros.execution.executor.feedback import EXACT, FeedbackReader

WINDOW = 0.15  # s
SHRINKS = 0.9  # a filtered command's error falls at least to this share in each WINDOW
PATIENCE = 10.0  # s


def echoes(feedback: FeedbackReader, command: Joints) -> bool:
    """Say whether an arm that has just arrived comes nearer `command` than any encoder resolves.

    Reads on for as long as the error keeps shrinking.
    """

    def error(reading: Reading) -> float:
        return float(np.abs(reading.positions - command).max())

    first = mark = reading = feedback.trace[-1]
    while error(reading) >= EXACT:
        if reading.time - mark.time >= WINDOW:
            if error(reading) > SHRINKS * error(mark) or reading.time - first.time > PATIENCE:
                return False
            mark = reading
        reading = feedback.read()
    return True


def echo_warning(mock: bool) -> str:
    """Return what to tell the user of an echo; `mock` if the hardware is known to be a mock."""
    if mock:
        return "this is mock hardware: it mirrors the commands, so no miss or grasp can be seen"
    return (
        "the feedback looks like an echo of the commands, which would hide every miss. Mock "
        "hardware does that, and so does an iiwa unless it has open_loop: false"
    )
