"""The controller's curve, against SciPy's slow construction of the same."""

import numpy as np
import pytest
from scipy.interpolate import BPoly

from cmax_ros.sim.splines import spline

TIMES = np.array([0.0, 0.3, 0.35, 1.2])
AT = np.linspace(0, 1.2, 97)


@pytest.mark.parametrize("derivatives", [1, 2, 3])
def test_the_curve_meets_every_derivative_that_is_given(derivatives):
    tables = np.random.default_rng(0).normal(size=(derivatives, len(TIMES), 2))
    expected = BPoly.from_derivatives(TIMES, tables.transpose(1, 0, 2))
    np.testing.assert_allclose(spline(TIMES, *tables)(AT), expected(AT), atol=1e-9)


def test_a_piece_without_an_acceleration_stays_cubic():
    tables = np.random.default_rng(0).normal(size=(3, len(TIMES), 2))
    tables[2, 0] = np.nan
    early = AT[TIMES[1] >= AT]
    np.testing.assert_allclose(spline(TIMES, *tables)(early), spline(TIMES, *tables[:2])(early))
