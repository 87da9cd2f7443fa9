"""A serial arm as the planner models it: limits, kinematics and dynamics."""
