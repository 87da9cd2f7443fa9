"""Make calls to the arm, and see its faults out."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.motion import Arm, ArmState
from cmax_ros.execution.observer import Observer
from cmax_ros.execution.task.cancel_token import Supervision
from cmax_ros.execution.task_settings import TaskSettings

Result = TypeVar("Result")

RESUMABLE = {Failure.REFLEX, Failure.DRIVER_FAULT, Failure.STALE_FEEDBACK, Failure.UNRESPONSIVE}
RECOVERIES = 10  # in a row; backing out of an overload can trip the reflex again


class Link:
    """No call reaches `arm` after a cancel. The time between calls is spent waiting for plans."""

    def __init__(
        self,
        arm: Arm,
        settings: TaskSettings,
        supervision: Supervision,
        observers: Sequence[Observer],
    ) -> None:
        self.arm, self.supervision = arm, supervision
        self._settings, self._observers = settings, observers
        self._waited, self._idle_since = 0.0, time.perf_counter()

    def call(self, request: Callable[[], Result]) -> Result:
        self.supervision.check()
        self._waited += time.perf_counter() - self._idle_since
        try:
            return request()
        finally:
            self._idle_since = time.perf_counter()

    def take_wait(self) -> float:
        """Return the seconds for which the arm has waited since this was last asked."""
        waited, self._waited = self._waited, 0.0
        return waited

    def state(self) -> ArmState:
        """Measure the arm, again after each fault that is recovered from."""
        while True:
            try:
                return self.call(self.arm.state)
            except TaskError as fault:
                self.recover(fault)

    def recover(self, fault: TaskError) -> None:
        """Return once `fault` is cleared; raise it if nobody can clear it."""
        settings = self._settings
        unasked = 0 if settings.real else RECOVERIES  # a simulation with nobody to ask
        while fault.failure in RESUMABLE:
            if settings.wait_for_resume:
                self._pause(fault)
            elif fault.failure != Failure.REFLEX or (unasked := unasked - 1) < 0:
                break
            try:
                return self.call(self.arm.recover)
            except TaskError as again:
                fault = again
        raise fault

    def retest(self, what: str) -> None:
        """Allow a motion that is expected to fail. On a real arm, that takes a `resume`."""
        if self._settings.real:
            error = TaskError(Failure.NO_ROUTE, f"no route is left: {what} is expected to fail")
            if not self._settings.wait_for_resume:
                raise error
            self._pause(error)

    def _pause(self, cause: TaskError) -> None:
        def announce() -> None:
            for observer in self._observers:
                observer.paused(cause)

        self.supervision.pause(announce)
        self._idle_since = time.perf_counter()
