import numpy as np
import pytest

from cmax_ros.planning.balls import Balls


@pytest.mark.parametrize("norm", [1, 2, np.inf])
def test_the_tree_and_the_depths_agree_with_a_scan(norm):
    random = np.random.default_rng(0)
    balls = Balls(random.random((30, 3)), random.uniform(0.0, 0.3, 30), norm)
    points = random.random((200, 3))
    scan = balls.radii[:, None] - np.linalg.norm(balls.centres[:, None] - points, norm, axis=2)
    covered = (scan >= 0).any(axis=0)
    assert 0.1 < covered.mean() < 0.9
    assert balls.depths(points) == pytest.approx(scan)
    assert [balls.covers(point) for point in points] == covered.tolist()


def test_the_surface_counts_and_no_balls_cover_nothing():
    ball = Balls.around(np.zeros(2), 3, norm=1)
    assert ball.covers(np.array([1.0, 2.0])) and not ball.covers(np.array([2.0, 2.0]))
    assert not ball.where(np.array([False])).covers(np.zeros(2))
