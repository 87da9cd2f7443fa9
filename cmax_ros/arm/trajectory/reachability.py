"""Time-optimal path parameterisation by reachability analysis (Pham and Pham, 2018), compiled.

With x = ṡ² and u = s̈, each limit is |a·u + b·x + c| ≤ 1 at both ends of a step, along which u is
constant. A limit so bounds u between two parallel lines in x.
"""

import math

from cmax_ros.arrays import Array
from cmax_ros.compiled import borrowing

_LEAST = 1e-9  # of |a|, and the excess in u that counts as none


@borrowing
def quickest(grid: Array, limits: Array, x: Array, lines: Array) -> float:
    """Lower the ceilings `x`, at each point of `grid`, to the quickest ṡ² from rest to rest.

    Return the seconds that it takes. `limits` are (points, k, 3): a, b and c, with |c| < 1, so
    that the arm can stand still anywhere. `lines` is working space, (points, 2 k, 3).
    """
    last = len(grid) - 1
    count = limits.shape[1]
    x[last] = 0.0
    for i in range(last - 1, -1, -1):  # what the arm can stop from
        step = 2 * (grid[i + 1] - grid[i])  # x grows by this much for each unit of u
        for end in range(2):
            for k in range(count):
                b = limits[i + end, k, 1]
                a = limits[i + end, k, 0] + end * step * b
                inverse = 1 / math.copysign(max(abs(a), _LEAST), a)
                lines[i, end * count + k, 0] = -limits[i + end, k, 2] * inverse  # middle at x = 0
                lines[i, end * count + k, 1] = -b * inverse  # slope
                lines[i, end * count + k, 2] = abs(inverse)  # half width
        for _ in range(4 * count):  # go down to where the two tightest bounds cross
            low = -x[i] / step
            high = (x[i + 1] - x[i]) / step
            low_slope = high_slope = -1 / step
            for k in range(2 * count):
                middle = lines[i, k, 0] + lines[i, k, 1] * x[i]
                if middle - lines[i, k, 2] > low:
                    low, low_slope = middle - lines[i, k, 2], lines[i, k, 1]
                if middle + lines[i, k, 2] < high:
                    high, high_slope = middle + lines[i, k, 2], lines[i, k, 1]
            if low - high < _LEAST:
                break
            x[i] -= (low - high) / (low_slope - high_slope)
    x[0] = seconds = 0.0
    for i in range(last):  # what it can reach
        step = 2 * (grid[i + 1] - grid[i])
        high = math.inf
        for k in range(2 * count):
            high = min(high, lines[i, k, 0] + lines[i, k, 1] * x[i] + lines[i, k, 2])
        x[i + 1] = max(min(x[i + 1], x[i] + step * high), 0.0)
        seconds += step / (math.sqrt(x[i]) + math.sqrt(x[i + 1]))
    return seconds
