"""Run the nodes as child processes that never outlive their parent."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from cmax_ros.errors import CmaxError, InputError
from cmax_ros.ros.main import READY, SIGNALS, SUPERVISED, WIND_DOWN
from cmax_ros.ros.nodes import NodeSpec


class NodeProcess:
    """One node. It ends by itself when the pipe to its standard input closes."""

    def __init__(self, spec: NodeSpec, log_level: str, stack: ExitStack) -> None:
        self.name = spec.name
        self._output = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        command = [sys.executable, "-m", "cmax_ros.ros", spec.name, "--ros-args"]
        command += ["--disable-external-lib-logs", "--log-level", log_level]
        command += ["-r", f"__ns:={spec.namespace}"]
        for source, target in spec.remappings.items():
            command += ["-r", f"{source}:={target}"]
        for name, value in spec.parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        environment = {**threads, **os.environ, **spec.environment, SUPERVISED: "1"}
        self.process = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=self._output, env=environment)
        )
        stack.callback(self.stop)

    @property
    def ready(self) -> bool:
        """Say whether the node has been built, and is serving."""
        return READY in self._said()

    def failure(self) -> CmaxError | None:
        """Say why the node has ended, if it has."""
        status = self.process.poll()
        if status is None:
            return None
        last_words = self._said().rpartition(READY)[2].strip()
        if status == InputError.exit_status and last_words:
            return InputError(last_words)
        if status < 0:
            return CmaxError(f"the {self.name} node was killed by {signal.Signals(-status).name}")
        return CmaxError(f"the {self.name} node ended: {last_words or f'exit status {status}'}")

    def stop(self) -> None:
        """Ask the node to stop the arm and end; kill it if it does not."""
        self.process.terminate()
        try:
            self.process.wait(WIND_DOWN + 2)
        except subprocess.TimeoutExpired:
            self.process.kill()

    def _said(self) -> str:
        file = self._output.fileno()  # the node shares its offset, so that must not be moved
        return os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace")


@contextmanager
def start_nodes(specs: Sequence[NodeSpec], log_level: str) -> Iterator[list[NodeProcess]]:
    """Yield the running nodes, and end them all afterwards."""
    with ExitStack() as stack:
        nodes = [NodeProcess(spec, log_level, stack) for spec in specs]
        try:
            yield nodes
        finally:
            for node in nodes:
                node.process.terminate()


def first_failure(nodes: Sequence[NodeProcess]) -> CmaxError | None:
    """Say why a node has ended, if one has."""
    return next(filter(None, (node.failure() for node in nodes)), None)


@contextmanager
def interruption() -> Iterator[threading.Event]:
    """Yield an event that Ctrl-C sets, in place of raising wherever the program may be."""
    event = threading.Event()
    numbers = SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: event.set()) for number in numbers}
    try:
        yield event
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
