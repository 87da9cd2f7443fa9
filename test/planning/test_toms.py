import numpy as np
import pytest

from cmax_ros.planning.toms import Dataset, evaluate, search_model


def key(state, action):
    return (state, action)


def steps_to_five(transitions, radius=0.25):
    experience = Dataset(transitions, key, radius)
    return evaluate(
        0.0, lambda s: None if s >= 5 else 1, experience, lambda s, a: s + a, lambda *_: 1.0, 50
    )


def test_without_experience_the_optimistic_model_decides():
    assert steps_to_five([]) == 5


def test_a_near_setback_counts_once_and_a_far_one_not_at_all():
    assert steps_to_five([(3.2, 1, 0.0)]) == 9
    assert steps_to_five([(3.3, 1, 0.0)]) == 5
    assert steps_to_five([(3.0, -1, 0.0)]) == 5


def test_the_horizon_ends_a_plan_that_never_arrives():
    assert steps_to_five([(0.0, 1, 0.0)] * 100) == 50


@pytest.mark.parametrize("radius", [0.1, 0.5, np.inf])
def test_recall_agrees_with_a_plain_scan(radius):
    rng = np.random.default_rng(0)
    left = dict(enumerate(rng.random((60, 2))))
    recall = Dataset([(*at, name) for name, at in left.items()], key, radius).replay()
    for query in rng.random((80, 2)):
        distances = {name: np.abs(at - query).sum() for name, at in left.items()}
        near = [name for name in left if distances[name] <= radius]
        expected = min(near, key=distances.get, default=None)
        assert recall(*query) == expected
        left.pop(expected, None)


def test_search_refines_its_steps_and_keeps_the_first_start_on_a_tie():
    def bowl(at):
        return (at[0] - 1.3) ** 2 + (at[1] + 0.4) ** 2

    assert search_model(bowl, [(9, 9), (0, 0)], (1, 1), 20) == pytest.approx((1.3, -0.4), abs=0.01)
    assert search_model(lambda _: 1.0, [(2, 3), (0, 0)], (1, 1), 20) == (2, 3)
