"""Schedules for A-CMAX++: α = 1 + β as a function of the repetition, counted from 0.

A large α is goal-driven, like CMAX. As α falls to 1 the agent seeks the optimum, like CMAX++.
"""

from collections.abc import Callable

Schedule = Callable[[int], float]


def constant(beta: float) -> Schedule:
    """β never changes."""
    return lambda _: 1 + beta


def exponential(beta: float = 4.0, ratio: float = 0.5) -> Schedule:
    """β is multiplied by `ratio` after each repetition."""
    return lambda repetition: 1 + beta * ratio**repetition


def stepwise(beta: float = 100.0, drop: float = 2.5, every: int = 5) -> Schedule:
    """β falls by `drop` after `every` repetitions, until it is zero."""
    return lambda repetition: 1 + max(0.0, beta - drop * (repetition // every))


def linear(beta: float = 100.0, drop: float = 0.5) -> Schedule:
    """β falls by `drop` after each repetition, until it is zero."""
    return stepwise(beta, drop, every=1)


def inverse_time(beta: float = 100.0) -> Schedule:
    """β is divided by the number of repetitions begun."""
    return lambda repetition: 1 + beta / (repetition + 1)
