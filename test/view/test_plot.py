import json

import numpy as np
import pytest
from pictures import bumping_run

from cmax_ros.cli.plot import plot as command
from cmax_ros.errors import InputError
from cmax_ros.execution.report import Report
from cmax_ros.view import figures

image = pytest.importorskip("matplotlib.image")
from cmax_ros.view.plot import MAX_ROUTES, plot  # noqa: E402

CYCLE = {
    "success": True,
    "steps": 41,
    "failed_motions": 1,
    "robot_seconds": 14.2,
    "carry_path": [[0.1, 0.2, 0.0, -2.1, 0.0, 2.3, 0.8], [0.9, 0.2, 0.0, -2.1, 0.0, 2.3, 0.8]],
}
BARE = {
    "agent": "unified",
    "success": True,
    "cycles": [CYCLE],
    "decision_ms": {"median": 1.1, "p99": 9.0},
    "diagnosis": [{"cause": "overload", "joint": "panda_joint6", "text": "too heavy"}],
}


def saved(folder, report):
    path = folder / "rapport d'été.json"
    path.write_text(report if isinstance(report, str) else json.dumps(report), encoding="utf-8")
    return path


def test_a_run_is_drawn_with_its_routes_misses_and_suspected_volume(tmp_path):
    path = saved(tmp_path, bumping_run().report.model_dump_json())
    command(path)
    cell = image.imread(path.with_suffix(".png"))[220:650, :800, :3]  # below the legend
    for colour in (figures.TRACE, figures.OBSERVED, figures.PREDICTED, figures.SUSPECTED):
        assert (np.abs(cell - colour).max(axis=2) < 0.08).sum() > 20, colour
    grey = (np.ptp(cell, axis=2) < 0.01) & (cell[..., 0] > 0.5) & (cell[..., 0] < 0.97)
    assert grey.sum() > 5000  # the arm


def test_the_curves_are_the_reports_and_routes_are_bounded():
    cycles = [CYCLE | {"failed_motions": 40 // n, "steps": n} for n in range(1, 2001)]
    cycles[-1] |= {"success": False}
    sheet = plot(Report(**BARE | {"cycles": cycles, "error": "the budget is spent"}), None)
    routes, failed, _, steps = sheet.axes
    assert list(failed.lines[0].get_ydata()) == [cycle["failed_motions"] for cycle in cycles]
    assert steps.lines[1].get_xydata().tolist() == [[2000, 2000]]
    assert 2 * 7 < len(routes.lines) <= MAX_ROUTES * 7
    assert sheet.get_supxlabel() == "Stopped: the budget is spent\nDiagnosis: too heavy"
    assert "1,999 of 2,000 cycles done" in sheet.get_suptitle()


@pytest.mark.parametrize(
    "changes, scenario",
    [
        ({}, None),
        ({"cycles": [CYCLE | {"carry_path": CYCLE["carry_path"][:1]}]}, "heavy_4"),
        ({"success": False, "cycles": [], "error": "cancelled"}, None),
        ({"success": False, "cycles": [{"success": False}]}, "heavy_4"),
        ({"agent": r"$\nonsense$ <b>", "error": "$x^$ " + "long " * 9000}, None),
    ],
)
def test_sparse_and_failed_reports_are_drawn(tmp_path, changes, scenario):
    command(saved(tmp_path, "\ufeff" + json.dumps(BARE | changes)), tmp_path / "a.png", scenario)
    assert image.imread(tmp_path / "a.png")[..., :3].std() > 0.05


def test_a_report_from_another_machine_is_drawn_without_its_cell(tmp_path, capsys):
    command(saved(tmp_path, BARE | {"scenario": "/gone/cell.yaml"}), tmp_path / "a.svg")
    assert "/gone/cell.yaml" in capsys.readouterr().err
    assert "<svg" in (tmp_path / "a.svg").read_text()


def with_cycle(**changes):
    return BARE | {"cycles": [CYCLE, CYCLE | changes]}


@pytest.mark.parametrize(
    "report, options, message",
    [
        ("", {}, "not JSON"),
        (json.dumps(BARE)[:-9], {}, "not JSON"),
        ("[" * 100_000, {}, "not JSON"),
        ({"rows": []}, {}, "not a report of cmax run"),
        (with_cycle(robot_seconds=float("nan")), {}, "not JSON"),
        (with_cycle(steps="many"), {}, r"cycles\[1\].steps"),
        (with_cycle(steps=-1), {}, r"cycles\[1\] has a negative"),
        (with_cycle(carry_path=[[1e300] * 7]), {}, "huge"),
        (with_cycle(carry_path=[[0.0] * 6]), {}, r"cycles\[1\].*same number"),
        (BARE | {"cycles": [{"carry_path": [[0] * 6]}]}, {"scenario": "heavy_4"}, "6 joints"),
        (BARE, {"scenario": "heavy_99"}, "unknown scenario"),
        (BARE, {"output": "a.doc"}, ".png, .svg, .pdf"),
        (BARE, {"output": "nowhere/a.png"}, "cannot write"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, report, options, message):
    path = saved(tmp_path, report)
    with pytest.raises(InputError, match=message):
        command(path, tmp_path / options.get("output", "a.png"), options.get("scenario"))
    assert list(tmp_path.iterdir()) == [path]


def test_the_report_is_never_overwritten(tmp_path):
    path = saved(tmp_path, BARE).rename(tmp_path / "report.png")
    with pytest.raises(InputError, match="cannot write"):
        command(path)
    assert json.loads(path.read_text()) == BARE
