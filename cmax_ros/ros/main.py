"""The nodes' entry points: start one, and end it in good order on a signal."""

import gc
import importlib.util
import logging
import os
import signal
import sys
import threading
import time
from typing import Any, NoReturn

from cmax_ros.errors import CmaxError, InputError

SUPERVISED = "CMAX_SUPERVISED"  # set where the end of standard input means the parent has died
NEEDED = (
    "rclpy",
    "cmax_msgs",
    "control_msgs",
    "controller_manager_msgs",
    "moveit_msgs",
    "tf2_msgs",
)
READY = "Node ready"  # printed for the parent
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
WIND_DOWN = 10.0  # s that a stopping node may take to bring the arm to rest
FAREWELL = 0.2  # s in which its last messages leave


def planner() -> NoReturn:
    """Run the planner node."""
    run("planner")


def executor() -> NoReturn:
    """Run the executor node."""
    run("executor")


def guard() -> NoReturn:
    """Run the guard node."""
    run("guard")


def simulator() -> NoReturn:
    """Run the simulator node."""
    run("simulator")


def run(name: str) -> NoReturn:
    """Run the node `name`. An expected failure is one line on standard output."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # until the node is built, nothing can move
    if os.environ.get(SUPERVISED):
        threading.Thread(target=_end_with_parent, daemon=True).start()

    if missing := [each for each in NEEDED if importlib.util.find_spec(each) is None]:
        print(f"the nodes need {', '.join(missing)}: run `make setup`, or see docs/install.md")
        sys.exit(InputError.exit_status)

    import rclpy
    from rclpy.logging import get_logger
    from rclpy.signals import SignalHandlerOptions

    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    logging.getLogger("cmax_ros").addHandler(_ToRos(get_logger(name)))
    try:
        status = _spin(_build(name, get_logger(name)))
    except CmaxError as error:
        print(error, flush=True)
        status = error.exit_status
    rclpy.try_shutdown()  # tells the peers at once that this node has left
    os._exit(status)  # without waiting for a worker that did not stop in time


def _build(name: str, logger: Any) -> Any:
    """Import and build the node, and log how far a first start's compiling has come."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)  # this makes many objects, and next to no garbage
    from cmax_ros.compiled import watching_compilation

    module = importlib.import_module(f"cmax_ros.ros.{name}.node")
    with watching_compilation(lambda text: logger.info(text, throttle_duration_sec=5.0)):
        node = getattr(module, f"{name.title()}Node")()
    gc.freeze()  # or a full collection would now and then hold up a motion for 0.1 s
    gc.set_threshold(*usual)
    return node


def _spin(node: Any) -> int:
    from rclpy.executors import SingleThreadedExecutor

    for number in SIGNALS:
        signal.signal(number, lambda *_: setattr(node, "stopping", True))
    spinner = SingleThreadedExecutor()
    for each in node.nodes:
        spinner.add_node(each)
    if os.environ.get(SUPERVISED):
        print(READY, flush=True)
    while not node.stopping:
        spinner.spin_once(0.1)
    deadline = time.monotonic() + WIND_DOWN
    while node.busy and time.monotonic() < deadline:
        spinner.spin_once(0.1)
    deadline = time.monotonic() + FAREWELL
    while time.monotonic() < deadline:
        spinner.spin_once(0.1)
    if not node.busy:
        node.close()
    spinner.shutdown()
    node.destroy_node()
    return node.exit_status


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


class _ToRos(logging.Handler):
    """Passes the core's warnings on to ROS."""

    def __init__(self, logger: Any) -> None:
        super().__init__(logging.WARNING)
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        self._logger.warning(record.getMessage())
