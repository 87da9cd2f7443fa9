"""Replay a task in a browser, served on loopback."""

import contextlib
import io
import threading
import time
from typing import Any, Self

import viser

from cmax_ros.arm.scenario import Cell
from cmax_ros.arrays import Joints
from cmax_ros.view.drawing import FIELD_OF_VIEW, viewpoint
from cmax_ros.view.page import Page
from cmax_ros.view.playback import Playback
from cmax_ros.view.recorder import Recorder, Snapshot

HOST = "127.0.0.1"
FRAME = 1 / 30  # s
LINGER = 60.0  # s for which a finished run waits for a browser
SPEEDS = {"0.25×": 0.25, "0.5×": 0.5, "1×": 1.0, "2×": 2.0, "4×": 4.0, "16×": 16.0}


class _LoopbackServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Refuse: viser would open a public tunnel for any client that asked."""


class BrowserView(Recorder):
    """An observer that serves its picture at `url` while it is open as a context manager.

    The task never waits for it. The replay runs only while a browser is watching. If `port` is
    taken, the next free one is used; 0 means any.
    """

    def __init__(self, cell: Cell, start: Joints, port: int = 8080) -> None:
        self._playback = Playback(Snapshot(cell, cell.pick, start))
        super().__init__(cell, start, self._playback.record)
        self._start = start
        self._port = port
        self._closed = threading.Event()
        self._player = threading.Thread(target=self._play, name="replay", daemon=True)

    def __enter__(self) -> Self:
        with contextlib.redirect_stdout(io.StringIO()):  # viser's banner
            self._server = server = _LoopbackServer(HOST, self._port, "cmax", verbose=False)
        server.gui.configure_theme(show_logo=False, show_share_button=False)
        server.gui.main_panel.dock_right()
        camera = server.initial_camera
        camera.position, camera.look_at = viewpoint(self.now.cell, self._start[None])
        camera.fov = 1.4 * FIELD_OF_VIEW  # room for the routes to come
        self._page = Page(server, self.now.cell.robot)
        self._page.show(self._playback.play(0.0))
        with server.gui.add_folder("Replay"):
            self._speed = server.gui.add_dropdown("Speed", list(SPEEDS), initial_value="1×")
            server.gui.add_button("From the start").on_click(lambda _: self._playback.rewind())
            server.gui.add_button("Skip to the end").on_click(lambda _: self._playback.skip())
        self._player.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._closed.set()
        self._player.join()
        with contextlib.redirect_stdout(io.StringIO()):
            self._server.stop()

    @property
    def url(self) -> str:
        """The address at which the page is served."""
        return f"http://{HOST}:{self._server.get_port()}"

    def linger(self, patience: float = LINGER) -> None:
        """Keep serving until Ctrl-C, or until no browser has watched for `patience` seconds."""
        watched = time.monotonic()
        with contextlib.suppress(KeyboardInterrupt):
            while time.monotonic() - watched < patience and not self._closed.wait(0.1):
                if self._server.get_clients():
                    watched = time.monotonic()

    def _play(self) -> None:
        before = time.monotonic()
        while not self._closed.wait(FRAME):
            now = time.monotonic()
            if self._server.get_clients():
                self._page.show(self._playback.play((now - before) * SPEEDS[self._speed.value]))
            before = now
