"""A process of its own that stops the arm if the guard dies or hangs in mid-motion."""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress

from cmax_ros.errors import CmaxError, Failure, TaskError
from cmax_ros.ros.executor.trajectory_client import Brake
from cmax_ros.ros.main import SIGNALS
from cmax_ros.ros.port import open_port
from cmax_ros.ros.settings import PATIENCE

MOVING = b"m"
IDLE = b"i"
READY = b"ready\n"
TICK = 0.05  # s


class Watchdog:
    """Starts the process, which cancels `action`'s goals after `timeout` s without a `feed`."""

    def __init__(self, action: str, namespace: str, timeout: float) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, action, namespace, str(timeout)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,  # whatever kills the guard's group must spare it
        )

    @property
    def fault(self) -> TaskError | None:
        """Why nothing may move, if the process has gone."""
        if self._process.poll() is None:
            return None
        return TaskError(Failure.EXECUTOR_LOST, "the watchdog has died: restart the guard")

    def wait_until_ready(self) -> None:
        """Raise CmaxError if the process ends instead."""
        if READY not in iter(self._process.stdout or ()):
            raise CmaxError("the guard's watchdog could not be started")

    def feed(self, moving: bool) -> None:
        """Say that the guard is alive, and whether it has a goal."""
        if self._process.stdin:
            with suppress(BrokenPipeError):  # `fault` tells of that
                self._process.stdin.write(MOVING if moving else IDLE)


def watch(action: str, namespace: str, timeout: float) -> None:
    """Read the guard's state from standard input, until that closes."""
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    with open_port("watchdog", namespace) as port:
        brake = Brake(port, action)
        with suppress(BrokenPipeError):  # the guard has refused to start
            os.write(sys.stdout.fileno(), READY)
        moving = False
        silence = 0.0  # counted in ticks, which forgives a pause of the whole computer
        ended = False
        while not ended:
            silence += TICK
            if select.select([sys.stdin], [], [], TICK)[0]:
                heard = os.read(sys.stdin.fileno(), 4096)
                ended = not heard
                moving = heard.endswith(MOVING) if heard else moving
                silence = 0.0
            if moving and (ended or silence > timeout):
                brake.apply(PATIENCE)
                moving = False


if __name__ == "__main__":
    watch(sys.argv[1], sys.argv[2], float(sys.argv[3]))
