"""The curve that joint_trajectory_controller draws through a trajectory's points."""

import numpy as np
from scipy.interpolate import CubicHermiteSpline, PPoly

from cmax_ros.arrays import Array


def spline(
    times: Array,
    positions: Array,
    velocities: Array | None = None,
    accelerations: Array | None = None,
) -> PPoly:
    """Return a linear curve; with velocities a cubic; with accelerations too, a quintic.

    A piece at either end of which the accelerations are NaN stays cubic.
    """
    spans = np.diff(times)[:, None]
    if velocities is None:
        return PPoly(np.array([np.diff(positions, axis=0) / spans, positions[:-1]]), times)
    cubic = CubicHermiteSpline(times, positions, velocities)
    if accelerations is None:
        return cubic
    # Add s² (h - s)² (a + b s), which changes the acceleration at each end and nothing else there.
    first = (accelerations[:-1] - 2 * cubic.c[1]) / (2 * spans**2)
    last = (accelerations[1:] - 2 * cubic.c[1] - 6 * cubic.c[0] * spans) / (2 * spans**2)
    b = np.nan_to_num((last - first) / spans)
    a = np.where(np.isnan(first + last), 0.0, first)
    added = [b, a - 2 * b * spans, b * spans**2 - 2 * a * spans, a * spans**2, 0 * a, 0 * a]
    return PPoly(np.array(added) + np.pad(cubic.c, [(2, 0), (0, 0), (0, 0)]), times)
