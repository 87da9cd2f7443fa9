"""Eight-wide vectors and raw memory for numba: the only code that generates its instructions."""
