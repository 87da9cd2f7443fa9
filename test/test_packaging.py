import ast
import re
import sys
from importlib.metadata import packages_distributions
from pathlib import Path
from runpy import run_path
from unittest.mock import patch

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture
def metadata(monkeypatch):
    pytest.importorskip("setuptools")
    monkeypatch.chdir(ROOT)
    with patch("setuptools.setup") as setup:
        run_path("setup.py")
    return setup.call_args.kwargs


def test_f12_python_and_the_compilers_internals_are_bounded(metadata):
    assert metadata["python_requires"] == ">=3.11"
    for name in ("numba", "llvmlite"):
        assert any(re.fullmatch(f"{name}>=.*,<.*", each) for each in metadata["install_requires"])


def test_f12_every_library_that_the_core_imports_is_declared(metadata):
    declared = {re.split("[<>=]", each)[0] for each in metadata["install_requires"]}
    core = [ROOT / "cmax_ros" / name for name in ("arm", "execution", "planning")]
    files = [*(ROOT / "cmax_ros").glob("*.py"), *(f for each in core for f in each.rglob("*.py"))]
    imported = set()
    for file in files:
        for node in ast.parse(file.read_text()).body:
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    owners = packages_distributions() | {"pinocchio": ["pin"]}
    for module in imported - sys.stdlib_module_names - {"cmax_ros"}:
        assert declared & {name.lower() for name in owners[module]}, module


def test_f12_the_docs_use_pip_only_in_a_venv():
    for page in (ROOT / "README.md", ROOT / "docs/install.md"):
        for block in re.findall(r"```(?:ba)?sh\n(.*?)```", page.read_text(), re.S):
            assert "pip install" not in block or "venv" in block, page
