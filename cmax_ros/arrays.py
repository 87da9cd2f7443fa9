"""Names for the array shapes used throughout. Metres, radians, seconds, kilograms, newtons."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
Joints = Array  # (n,) one value per arm joint, base first
JointPath = Array  # (m, n) configurations, joined by straight joint-space edges
Pose = Array  # (4, 4) homogeneous transform, in the robot's base frame unless stated

GRAVITY = 9.81  # m/s²
