"""Each test process talks on loopback only, on a ROS domain of its own."""

import importlib.util
import os

import pytest

if importlib.util.find_spec("rclpy") is None:
    collect_ignore_glob = ["*.py"]


@pytest.fixture(autouse=True, scope="module")
def private_domain():
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROS_DOMAIN_ID", str(20 + (8 * os.getppid() + worker) % 80))
        patch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
        patch.delenv("ROS_STATIC_PEERS", raising=False)
        yield


@pytest.fixture(autouse=True)
def private_folders(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))  # where a real arm's memory goes
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
