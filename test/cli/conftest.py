import sys

import pytest

from cmax_ros.cli import main


@pytest.fixture
def cmax(monkeypatch, capsys, tmp_path):
    """Run the command in `tmp_path`; return its exit status, output and error output."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["cmax", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return (ended.value.code, *capsys.readouterr())

    return call
