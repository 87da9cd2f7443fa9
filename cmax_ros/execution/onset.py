"""Find the reading at which a miss began, which may be long before it passed ξ."""

import numpy as np

from cmax_ros.arrays import Array

CLEAR = 0.003  # rad; beyond the noise, an error of this size has surely begun
HISTORY = 240  # readings that are searched
BASELINE = 8  # readings


def error_onset(errors: Array, noise: float) -> int:
    """Return the row at which `errors` (rad, a row a reading) leave their steady value for good.

    The error along its final direction is fitted with b + c (t - t₀)₊ᵖ, for p = 1, 2 and 3.
    """
    last = len(errors) - 1
    steady = np.median(errors[: max(1, min(BASELINE, last // 2))], axis=0)
    direction = errors[-1] - steady
    direction[np.abs(direction) < 3 * noise] = 0.0
    size = float(np.linalg.norm(direction))
    if size < CLEAR / 2 + 2 * noise:
        return last
    growth = (errors - steady) @ direction / size
    # Fit only the foot of the curve: further up, it takes a shape of its own.
    below = np.flatnonzero(growth < min(CLEAR + 7 * noise, size))
    end = min(int(below[-1]) + 2, last + 1) if len(below) else 1
    first = max(0, end - HISTORY)
    foot = growth[first:end] - growth[first:end].mean()
    if len(foot) < 3:
        return first

    since = (np.arange(len(foot)) - np.arange(len(foot) - 1)[:, None]).clip(min=0.0)
    hinges = np.stack([since, since**2, since**3])
    hinges -= hinges.mean(axis=2, keepdims=True)
    fits = hinges @ foot / np.linalg.norm(hinges, axis=2)
    return first + int(fits.max(axis=0).argmax())


def effort_onset(residuals: Array) -> int:
    """Return the first row of the sudden rise with which `residuals` (of the efforts) end."""
    recent = residuals[-BASELINE:]
    rise = recent[-1] - recent[0]
    below = np.flatnonzero((recent - recent[0]) @ rise <= 0.2 * rise @ rise)
    return min(len(residuals) - len(recent) + int(below[-1]) + 1, len(residuals) - 1)
