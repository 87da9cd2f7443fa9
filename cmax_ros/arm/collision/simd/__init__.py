"""Eight-wide vectors for numba: the only code that touches its or llvmlite's internals."""
