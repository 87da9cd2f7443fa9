"""The failures a user can expect. Each carries one message that names its cause."""

from enum import IntEnum


class CmaxError(Exception):
    """Root of every expected failure."""

    exit_status = 1


class InputError(CmaxError):
    """A file, option or goal is unusable. Nothing has moved."""

    exit_status = 2


class Failure(IntEnum):
    """Why a task ended early. The actions report these numbers as their error codes."""

    INVALID_GOAL = 1
    BUSY = 2
    CANCELLED = 3
    NO_ROUTE = 4
    BUDGET_SPENT = 5
    DRIVER_FAULT = 6
    STALE_FEEDBACK = 7
    UNRESPONSIVE = 8
    REFLEX = 9
    GRASP_FAILED = 10
    PART_DROPPED = 11
    OVER_PAYLOAD = 12
    TOOL_OFF_TARGET = 13
    EXECUTOR_LOST = 14
    ALREADY_HOLDING = 15
    MEMORY_FAILED = 16
    PLANNER_LOST = 17


class TaskError(CmaxError):
    """The task could not be done. The arm has stopped and keeps hold of its part."""

    def __init__(self, failure: Failure, message: str) -> None:
        super().__init__(message)
        self.failure = failure
