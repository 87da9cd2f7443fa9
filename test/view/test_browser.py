import io
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from pictures import bumping_run

from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.view import figures

viser = pytest.importorskip("viser")
from cmax_ros.view.browser import BrowserView  # noqa: E402

PATIENCE = 200  # s; WebGL runs in software, on a computer that may be busy
MARKUP = "<img src=x onerror='document.title=1'> & **bold** {x} é"


@contextmanager
def chromium(url):
    """Yield a page at `url`, and the list of every address that it asks for."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("there is no chromium on the PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    options = [
        "--use-angle=swiftshader",
        "--enable-unsafe-swiftshader",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=options)
        page, asked = browser.new_page(viewport={"width": 920, "height": 560}), []
        page.set_default_timeout(1000 * PATIENCE)
        page.context.on("request", lambda request: asked.append(request.url))
        page.on("websocket", lambda connection: asked.append(connection.url))
        page.goto(url)
        page.add_style_tag(content="[role=alert] {display: none}")  # that WebGL runs in software
        yield page, asked
        browser.close()


def pixels(page, colour, until):
    """Return where the scene, left of the panel, has `colour`'s hue, once `until` is content."""
    from PIL import Image

    deadline = time.monotonic() + PATIENCE
    while True:
        shot = page.screenshot(clip={"x": 0, "y": 0, "width": 600, "height": 560})
        image = np.array(Image.open(io.BytesIO(shot)).convert("RGB"), dtype=float)
        tint, wanted = image - image.mean(axis=2, keepdims=True), colour - np.mean(colour)
        strength = np.linalg.norm(tint, axis=2)
        found = (strength > 20) & (tint @ wanted > 0.96 * strength * np.linalg.norm(wanted))
        if until(found):
            return found
        assert time.monotonic() < deadline, f"{found.sum()} pixels of {colour}"


def test_chromium_draws_the_arm_and_what_was_learned(monkeypatch):
    run, lime = bumping_run(), (0.5, 1.0, 0.0)  # nothing but the arm has this colour
    painted = [replace(visual, colour=lime) for visual in run.robot.visuals]
    monkeypatch.setattr(type(run.robot), "visuals", painted)
    with BrowserView(run.cell, run.scenario.start, 0) as view, chromium(view.url) as (page, asked):
        at_start = pixels(page, lime, lambda found: found.sum() > 8000)
        run.tell(view)
        view.learned(view.now.incorrect, [*view.now.diagnosis, Diagnosis("unknown", MARKUP)])
        page.get_by_text("Skip to the end").dispatch_event("click")
        page.get_by_text(MARKUP).wait_for()
        pixels(page, lime, lambda found: (found & ~at_start).sum() > 2000)
        for colour in (figures.TRACE, figures.OBSERVED, figures.SUSPECTED):
            pixels(page, colour, lambda found: found.sum() > 20)
        text = page.inner_text("body")
        assert "Cycle 2: done" in text and run.report.diagnosis[0].text in text
        assert page.locator("img[src=x]").count() == 0
    hosts = {urlsplit(url).hostname for url in asked if not url.startswith(("blob:", "data:"))}
    assert hosts == {"127.0.0.1"}


def listening():
    sockets = psutil.Process().net_connections()
    return {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}


def test_it_listens_on_loopback_only_and_never_opens_a_tunnel(monkeypatch, capsys):
    run = bumping_run()
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *_: pytest.fail("it opened a tunnel"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        before = listening()
        with BrowserView(run.cell, run.scenario.start, taken.getsockname()[1]) as view:
            assert listening() - before == {("127.0.0.1", urlsplit(view.url).port)}
            view._server.request_share_url()
            view.linger(patience=0.2)  # no browser comes
        assert listening() == before
    assert capsys.readouterr().out == ""


def test_run_with_view_serves_after_the_run_until_interrupted(tmp_path):
    report = tmp_path / "report.json"
    options = ["accurate_1", "--cycles", "1", "--view", "--port", "0", "--report", report]
    command = [sys.executable, "-c", "from cmax_ros.cli import main; main()", "run", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stdout if "Ctrl-C" in line).split()[-1]
            assert report.exists() and url.startswith("http://127.0.0.1:")
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"<html" in direct.open(url, timeout=PATIENCE).read()
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
