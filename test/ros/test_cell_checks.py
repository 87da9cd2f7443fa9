import pytest
from ros_cell import LONG, cell, changed_scenario

from cmax_ros.arm.scenario import load_scenario
from cmax_ros.errors import Failure, InputError
from cmax_ros.execution.checks.cell import require_cell
from cmax_ros.execution.task_settings import TaskSettings


def test_f4_the_planner_node_gives_the_cause_that_check_gives(tmp_path):
    anvil = {"size": [0.2, 0.06, 0.06], "mass": 50}
    path = changed_scenario(tmp_path, "accurate_1", object=anvil)
    scenario = load_scenario(path)
    with pytest.raises(InputError, match=r"object\.mass") as checked:
        require_cell(scenario.cell, scenario.start, TaskSettings())
    with cell({"time_scale": 100.0}, scenario=path) as seen:
        refused = seen.client.pick_place().result(LONG)
        assert (refused.error_code, refused.error) == (Failure.INVALID_GOAL, str(checked.value))
        for send in (seen.client.pick_place, seen.client.pick):
            refused = send(part=scenario.cell.part).result(LONG)
            assert (refused.error_code, refused.error) == (Failure.INVALID_GOAL, str(checked.value))
        assert seen.client.move_to(scenario.start + 0.1).result(LONG).success
