"""A PyBullet world with faults, behind the driver interface."""
