"""A scenario's `simulation` section: how the simulated world differs from the planner's model."""

from typing import Annotated, Any

from pydantic import Field, StrictBool, field_validator

from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.scenario import Scenario
from cmax_ros.arm.scene.obstacles import Point, parse_obstacles
from cmax_ros.errors import InputError
from cmax_ros.files import Number, Positive, Strict, parse, unknown
from cmax_ros.sim.quirks import Quirks, preset


class Cable(Strict):
    """A spring from a fixed anchor to the wrist. It pulls only while longer than `length`."""

    anchor: Point
    stiffness: Number = Field(gt=0, le=1e4)  # N/m
    length: Number = Field(default=0.0, ge=0)  # m


class Jam(Strict):
    """A joint cannot turn into `range`. One that starts inside it cannot turn at all."""

    joint: str
    range: Annotated[list[Number], Field(min_length=2, max_length=2)]  # rad


class Truth(Strict):
    """The defaults make the model right."""

    object_mass: Annotated[Positive, Field(le=10_000)] | None = None  # kg
    effort_limits: dict[str, Annotated[Number, Field(ge=0)]] = Field(default_factory=dict)  # Nm
    stuck_joints: list[str] = Field(default_factory=list)
    hidden_obstacles: list[Any] = Field(default_factory=list)
    cable: Cable | None = None
    jams: list[Jam] = Field(default_factory=list)
    grip_strength: Positive | None = None  # N that pull the part out of the fingers
    compliant: StrictBool = False  # PD control like the FR3's, in place of stiff servos
    stiffness: Number = Field(default=1.0, gt=0, le=100)  # of that control, against the FR3's
    quirks: Quirks = Quirks()  # or the name of a driver profile

    @field_validator("quirks", mode="before")
    @classmethod
    def _named(cls, quirks: Any) -> Any:
        return preset(quirks) if isinstance(quirks, str) else quirks


def read_truth(scenario: Scenario) -> Truth:
    """Check the section against its schema and the robot."""
    source = f"{scenario.path}: simulation"
    truth = parse(Truth, scenario.simulation, source)
    names = scenario.cell.robot.joint_names
    for key, joints in {
        "effort_limits": list(truth.effort_limits),
        "stuck_joints": truth.stuck_joints,
        "jams": [jam.joint for jam in truth.jams],
        "quirks.slow_joint": list(filter(None, [truth.quirks.slow_joint])),
    }.items():
        for joint in joints:
            if joint not in names:
                raise InputError(f"{source}.{key}: {unknown('joint', joint, names)}")
    return truth


def hidden_shapes(scenario: Scenario, truth: Truth) -> tuple[Shape, ...]:
    """Return the obstacles that the planner is not told of."""
    source = f"{scenario.path}: simulation.hidden_obstacles"
    return parse_obstacles(truth.hidden_obstacles, scenario.path.parent, source)
