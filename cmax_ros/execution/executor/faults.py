"""The faults that the executor finds, in the user's words."""

from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.driver import GoalState, Reading

# After one of these, motions are refused until `recover`.
LATCHED = {Failure.DRIVER_FAULT, Failure.STALE_FEEDBACK, Failure.UNRESPONSIVE, Failure.REFLEX}


class TakeoverError(TaskError):
    """Somebody else has commanded the arm. Not even a stop may be sent: it would end theirs."""

    def __init__(self) -> None:
        super().__init__(
            Failure.DRIVER_FAULT, "another node has commanded the arm, or cancelled its motion"
        )


def stopped(reading: Reading) -> bool:
    """Say whether the arm or its controller has stopped by itself."""
    return reading.fault is not None or reading.goal is GoalState.FAILED


def reflex(cause: str | None) -> TaskError:
    """Return the fault of an arm that has stopped itself, with the driver's `cause` if any."""
    cause = cause or "it met resistance, and its controller aborted the motion"
    return TaskError(Failure.REFLEX, f"the arm stopped itself: {cause}")


def controller_stopped() -> TaskError:
    """Return the fault of a controller that gave a goal up, on an arm that is sound."""
    return TaskError(
        Failure.DRIVER_FAULT, "the controller refused or abandoned the trajectory: is it active?"
    )


def unresponsive() -> TaskError:
    """Return the fault of a driver that moves nothing."""
    return TaskError(
        Failure.UNRESPONSIVE,
        "the arm is unresponsive: its controller accepts trajectories, yet no joint moves. "
        "Check that it is enabled and connected",
    )
