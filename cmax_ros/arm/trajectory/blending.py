"""Round the corners of a path, so that the arm need not stop at them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PPoly

from cmax_ros.arm.geometry.joint_paths import distances
from cmax_ros.arrays import Array, JointPath

BLEND_CLEARANCE = 0.8  # share of a route's clearance that its blends must keep
WIDEST_BLEND = 0.8  # rad along each edge
NARROWEST_BLEND = 0.01  # rad; it strays at most half of this from the corner
NARROWING = 0.7  # of a blend that is refused
CHORDS = 6  # straight pieces that stand for a blend in collision checks


@dataclass(frozen=True, eq=False)
class Curve:
    """Straight edges joined by parabolas; its parameter is travel along the unblended path."""

    spline: PPoly
    stations: Array  # the parameter at each waypoint
    outline: Array  # the parameters between which straight chords stand for the curve

    def edge_at(self, parameter: float) -> int:
        """Return the index of the edge that `parameter` lies on."""
        return int(np.searchsorted(self.stations[1:-1], parameter, side="right"))


def widest_reach(before: float, after: float) -> float:
    """Return how far a blend may reach along edges of these lengths."""
    return min(WIDEST_BLEND, 0.49 * before, 0.49 * after)


def blend(waypoints: JointPath, allowed: Callable[[JointPath, JointPath], bool]) -> Curve:
    """Give each corner the widest blend for which `allowed(blend, the corner it cuts)` holds."""
    stations = distances(waypoints)
    lengths = np.diff(stations)
    directions = np.diff(waypoints, axis=0) / lengths[:, None]
    flat = np.zeros(waypoints.shape[1])
    breaks = [0.0]
    outline = [0.0]
    pieces = [(flat, directions[0], waypoints[0])]
    for i in range(1, len(waypoints) - 1):
        before = directions[i - 1]
        after = directions[i]
        if np.abs(before - after).max() < 1e-5:
            continue
        reach = widest_reach(lengths[i - 1], lengths[i])
        while True:
            corner = waypoints[i] + reach * np.array([-before, flat, after])
            parabola = ((after - before) / (4 * reach), before, corner[0])
            along = np.linspace(0.0, 2 * reach, CHORDS + 1)
            chords = np.vander(along, 3) @ np.array(parabola)
            if reach <= NARROWEST_BLEND or allowed(chords, corner):
                break
            reach *= NARROWING
        breaks += [stations[i] - reach, stations[i] + reach]
        outline += list(stations[i] - reach + along)
        pieces += [parabola, (flat, after, corner[2])]
    spline = PPoly(np.array(pieces).transpose(1, 0, 2), [*breaks, stations[-1]])
    return Curve(spline, stations, np.array([*outline, stations[-1]]))
