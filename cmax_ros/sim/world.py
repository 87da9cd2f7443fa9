"""The true world: rigid-body dynamics in MuJoCo, with every fault that the scenario lists."""

from collections.abc import Sequence

import mujoco

from cmax_ros.arm.scenario import Scenario
from cmax_ros.arrays import Array, Pose
from cmax_ros.errors import InputError
from cmax_ros.sim.arms import draw_mechanics
from cmax_ros.sim.contacts import Contacts
from cmax_ros.sim.feeder import Feeder, Supply, supplies
from cmax_ros.sim.hand import Hand, Suction, add_hand
from cmax_ros.sim.model import STEP, add_robot, add_scene, new_spec
from cmax_ros.sim.motors import Motors, add_motors
from cmax_ros.sim.part import PartBody, add_part
from cmax_ros.sim.truth import Cable, hidden_shapes, read_truth

GRAZE = 0.001  # m by which the arm may start inside a hidden obstacle
TEND_EVERY = 8  # steps between looks at the part


class World:
    """One arm in one cell. `seed` draws the arm's errors; nothing else in it is random.

    Raises InputError for a bad `simulation` section.
    """

    def __init__(self, scenario: Scenario, seed: int = 0) -> None:
        cell = scenario.cell
        robot = self.robot = cell.robot
        truth = self.truth = read_truth(scenario)
        self.start = scenario.start
        self.mechanics = draw_mechanics(truth.arm, robot, seed, truth.compliant, truth.stiffness)
        self.contact_force = 0.0  # N of collisions of the arm or its part, in the last step
        self.peak_contact_force = 0.0
        self.peak_station_force = 0.0  # N with which a part was pressed onto its stand
        self._held = False  # as the motors were last told
        self._steps = 0

        stock = supplies(cell, truth)
        model = self._model = self._build(scenario, stock)
        data = self._data = mujoco.MjData(model)
        self._contacts = Contacts(model, data)
        self._tool = data.body(f"link/{robot.tool}")
        self.motors = Motors(model, data, robot, truth, self.mechanics, scenario.start)
        bodies = {each: [PartBody(model, data, name) for name, _ in each.bodies] for each in stock}
        self._declared = {body: each.part.mass for each in stock for body in bodies[each]}  # kg
        self.feeder = Feeder(bodies, cell, truth.scatter, seed)
        self._fingers = Hand(model, data, robot.gripper, self.feeder) if robot.gripper else None
        self.hand = self._fingers or Suction(self.feeder)
        self.feeder.tend(self.tool_position())
        mujoco.mj_forward(model, data)
        if (overlap := self._contacts.overlap()) and overlap[2] > GRAZE:
            link = model.body(overlap[0]).name.removeprefix("link/")
            obstacle = model.body(overlap[1]).name.split("/", 2)[2]
            raise InputError(
                f"{scenario.path}: simulation.hidden_obstacles: the arm starts with {link} "
                f"{1000 * overlap[2]:.0f} mm inside '{obstacle}'"
            )

    @property
    def time(self) -> float:
        return self._steps * STEP

    @property
    def placements(self) -> list[Pose]:
        """Where each part that was let go came to rest, as the pose of a tool that holds it."""
        return self.feeder.placements

    def part_pose(self) -> Pose | None:
        """Return the true pose of the held or the nearest part, in the same terms, if any."""
        return self.feeder.pose()

    def tool_position(self) -> Array:
        """Return where the tool truly is, which a miscalibrated arm's encoders do not tell."""
        mujoco.mj_kinematics(self._model, self._data)
        return self._tool.xpos.copy()

    def grip(self, width: float) -> None:
        """Start moving the fingers to `width` m. Without fingers, zero turns the suction on."""
        self.hand.grip(width, self.tool_position())

    def step(self) -> None:
        """Advance by `STEP` s."""
        held = self.feeder.held
        fingers = self._fingers if self.hand.moving else None
        if held != self._held:
            self._held = held
            self.motors.declare_load(self._declared[self.feeder.part] * held)
        self._drive(fingers)
        awake = self._data.ntree_awake
        mujoco.mj_step2(self._model, self._data)
        if self._data.ntree_awake < awake:  # MuJoCo has then solved again, without the servos' aims
            self._drive(fingers)
            mujoco.mj_fwdAcceleration(self._model, self._data)
            mujoco.mj_fwdConstraint(self._model, self._data)
        self._steps += 1
        force, bearing = self._contacts.forces(self.feeder.part.body, held)
        self.contact_force = force
        if bearing > self.peak_station_force:
            self.peak_station_force = bearing
        if force > self.peak_contact_force:
            self.peak_contact_force = force
        if fingers:
            fingers.watch()
        if self._steps % TEND_EVERY == 0:
            strength = self.truth.grip_strength
            if held and strength and self.feeder.part.grasp_force() > strength:
                self.hand.slip()
            if self.feeder.due:
                self.feeder.tend(self.tool_position())

    def _drive(self, fingers: Hand | None) -> None:
        mujoco.mj_step1(self._model, self._data)
        self.motors.control()
        if fingers:
            fingers.control()

    def _build(self, scenario: Scenario, stock: Sequence[Supply]) -> mujoco.MjModel:
        robot = self.robot
        truth = self.truth
        wrist = robot.tree.joints[robot.joint_names[-1]].child
        spec = new_spec()
        add_robot(spec, robot, self.mechanics)
        add_motors(spec, robot, self.mechanics)
        if robot.gripper:
            add_hand(spec, robot.gripper)
        hidden = hidden_shapes(scenario, truth)
        add_scene(spec, scenario.cell.obstacles, hidden, truth.obstacle_stiffness)
        for supply in stock:
            for name, mass in supply.bodies:
                add_part(spec, name, supply.part, mass, self.mechanics.part_centre, wrist)
        if truth.cable:
            _add_cable(spec, truth.cable, wrist)
        return spec.compile()


def _add_cable(spec: mujoco.MjSpec, cable: Cable, link: str) -> None:
    spec.worldbody.add_site(name="anchor", pos=cable.anchor)
    spec.body(f"link/{link}").add_site(name="cable")
    tendon = spec.add_tendon(stiffness=cable.stiffness, springlength=(0, cable.length))
    tendon.wrap_site("anchor")
    tendon.wrap_site("cable")
