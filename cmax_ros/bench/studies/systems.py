"""The nonlinear control tasks. Components lie along the first axis, so that batches work too."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cmax_ros.arrays import Array


class System:
    """Dynamics, and a cost that is a weighted sum of squared errors at every step."""

    start: ClassVar[Array]
    horizon: ClassVar[int]
    rest_control: ClassVar[Array]  # costs nothing
    state_weights: ClassVar[Array]
    control_weights: ClassVar[Array]

    def step(self, state: Array, control: Array) -> Array:
        """Return the state one period later."""
        raise NotImplementedError

    def error(self, state: Array) -> Array:
        """Return `state` less the goal."""
        raise NotImplementedError

    def cost(self, state: Array, control: Array) -> Array:
        effort = control.T - self.rest_control
        return (self.error(state).T ** 2 @ self.state_weights + effort**2 @ self.control_weights).T


@dataclass(frozen=True)
class Pendulum(System):
    """A rod, to be raised from level to upright (θ = 0). The state is (θ, ω)."""

    mass: float = 1.0

    start = np.array([np.pi / 2, 0.5])
    horizon = 20
    rest_control = np.zeros(1)
    state_weights = np.array([1.0, 0.0])
    control_weights = np.array([0.1])
    max_torque = 8.0

    def step(self, state: Array, control: Array) -> Array:
        torque = np.minimum(np.maximum(control[0], -self.max_torque), self.max_torque)
        speed = state[1] + 0.05 * (15 * np.sin(state[0]) + 3 * torque / self.mass)
        return np.array([state[0] + 0.05 * speed, np.minimum(np.maximum(speed, -2.0), 2.0)])

    def error(self, state: Array) -> Array:
        return np.array([(state[0] + np.pi) % (2 * np.pi) - np.pi, state[1]])


@dataclass(frozen=True)
class Quadrotor(System):
    """A planar quadrotor of 1 kg, flying 6 m sideways. The state is (x, y, θ) and their rates."""

    wind: float = 0.0  # η: pushes away from the origin, in proportion to the distance

    arm = 0.3  # m
    inertia = 0.2 * arm**2
    gravity = 9.81
    period = 0.025
    goal = np.array([3.0, 1.0, 0.0, 0.0, 0.0, 0.0])
    start = np.array([-3.0, 1.0, 0.0, 0.0, 0.0, 0.0])
    horizon = 60
    rest_control = np.full(2, gravity / 2)
    state_weights = np.array([1.0, 1.0, 1.0, 0.5, 0.5, 0.5])
    control_weights = np.full(2, 0.01)

    def step(self, state: Array, control: Array) -> Array:
        thrust = control[0] + control[1]
        spin = self.arm * (control[1] - control[0]) / (2 * self.inertia)

        def rate(at: Array) -> Array:
            across = thrust * np.sin(at[2]) + self.wind * at[0]
            up = thrust * np.cos(at[2]) - self.gravity + self.wind * at[1]
            return np.array([at[3], at[4], at[5], across, up, spin])

        k1 = rate(state)
        k2 = rate(state + self.period / 2 * k1)
        k3 = rate(state + self.period / 2 * k2)
        k4 = rate(state + self.period * k3)
        return state + self.period / 6 * (k1 + 2 * (k2 + k3) + k4)

    def error(self, state: Array) -> Array:
        return (state.T - self.goal).T
