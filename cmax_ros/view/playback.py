"""Record a task that outruns the eye, and play it back at the arm's own pace."""

import threading
from collections import deque
from dataclasses import replace

import numpy as np

from cmax_ros.execution.motion import Outcome
from cmax_ros.view.recorder import Snapshot

KEPT = 1000  # snapshots from each end of a run; a steady cycle has about 20

Entry = tuple[Snapshot, Outcome | None]


class Playback:
    """The first snapshots of a run, where it learns, and the newest. Any thread may call it."""

    def __init__(self, first: Snapshot) -> None:
        self._lock = threading.Lock()
        self._opening: list[Entry] = [(first, None)]
        self._newest: deque[Entry] = deque(maxlen=KEPT)
        self._recorded = 1
        self.rewind()

    def record(self, snapshot: Snapshot, outcome: Outcome | None) -> None:
        """Add `snapshot`, to which the arm came by `outcome`."""
        with self._lock:
            (self._opening if self._recorded < KEPT else self._newest).append((snapshot, outcome))
            self._recorded += 1

    def rewind(self) -> None:
        """Play from the start."""
        with self._lock:
            self._shown = self._opening[0][0]
            self._next = 1
            self._elapsed = 0.0

    def skip(self) -> None:
        """Go to the newest snapshot."""
        with self._lock:
            self._shown = (self._newest or self._opening)[-1][0]
            self._next = self._recorded
            self._elapsed = 0.0

    def play(self, seconds: float) -> Snapshot:
        """Move on by `seconds` of the arm's time, and return what is then to be seen."""
        with self._lock:
            self._elapsed += seconds
            while self._next < self._recorded:
                snapshot, outcome = self._upcoming()
                if outcome is not None and len(outcome.times):
                    if self._elapsed < outcome.times[-1]:
                        return self._during(outcome)
                    self._elapsed -= outcome.times[-1]
                self._shown = snapshot
                self._next += 1
            self._elapsed = 0.0
            return self._shown

    def _upcoming(self) -> Entry:
        if self._next < KEPT:
            return self._opening[self._next]
        if self._recorded - self._next > len(self._newest):
            self._next = self._recorded - len(self._newest)  # those between are gone
            self._shown = self._newest[0][0]
            self._elapsed = 0.0
            return self._shown, None
        return self._newest[self._next - self._recorded]

    def _during(self, outcome: Outcome) -> Snapshot:
        times = outcome.times
        trace = outcome.trace
        joints = np.array([np.interp(self._elapsed, times, joint) for joint in trace.T])
        so_far = np.vstack([trace[times < self._elapsed], joints])
        return replace(self._shown, joints=joints, traces=(*self._shown.traces, so_far))
