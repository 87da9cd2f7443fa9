"""Read a robot's files: URDF, xacro, SRDF and joint limits."""
