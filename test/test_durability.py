"""Nothing is lost or half written, and a damaged cache is rebuilt."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from cmax_ros.atomic import replacing
from cmax_ros.stored import stored

DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: content[:-40] + bytes(len(content[-40:])),
}


def damage(folder, how, pattern="*"):
    files = [path for path in folder.rglob(pattern) if path.is_file()]
    assert files
    for path in files:
        path.write_bytes(DAMAGE[how](path.read_bytes()))


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("pattern", ["*", "fit", "*.sha256"])
def test_f10_a_damaged_cache_file_is_rebuilt_once(tmp_path, monkeypatch, how, pattern):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    calls = []

    def compute():
        calls.append(1)
        return b"spheres" * 20

    stored("kind", "fit", compute)
    damage(tmp_path, how, pattern)
    for _ in range(2):
        assert stored("kind", "fit", compute).read_bytes() == b"spheres" * 20
    assert len(calls) == 2


def test_f10_damaged_machine_code_is_compiled_again(tmp_path, monkeypatch):
    from cmax_ros.compiled import kernel

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "doubling.py").write_text("def double(x):\n    return 2 * x\n")
    from doubling import double

    def loads_from_disk():
        compiled = kernel(double)
        assert compiled(21) == 42
        return bool(compiled.stats.cache_hits)

    assert not loads_from_disk()
    for how, pattern in (("emptied", "*"), ("zeroed", "*.nbc"), ("cut short", "*.nbi")):
        assert loads_from_disk()
        damage(tmp_path / "cmax_ros", how, pattern)
        assert not loads_from_disk()


def test_f11_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path):
    report = tmp_path / "report.json"
    report.write_text("old")
    program = """if True:
        import pathlib, resource
        from cmax_ros.cli.outputs import writing
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        with writing(pathlib.Path("report.json")) as stream:
            stream.write(bytes(5000))
    """
    ended = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert b"cannot write report.json: File too large" in ended.stderr
    assert report.read_text() == "old"
    assert list(tmp_path.iterdir()) == [report]


def test_replacing_follows_a_link_and_keeps_permissions(tmp_path):
    target = tmp_path / "target"
    target.write_text("old")
    target.chmod(0o640)
    (tmp_path / "link").symlink_to(target)
    with replacing(tmp_path / "link") as stream:
        stream.write(b"new")
    assert (tmp_path / "link").is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o640)


def test_replacing_writes_into_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with replacing(Path(tmp_path / "pipe")) as stream:
        stream.write(b"new")
    assert os.read(reader, 10) == b"new"
    os.close(reader)
