"""The search against Dijkstra, and the agents against the thesis's theorems, on random graphs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import dijkstra

from cmax_ros.planning import AdaptiveCmaxPP, ArrayModel, Cmax, CmaxPP, Rtaa, TabularQ

cases = settings(max_examples=120, deadline=None, derandomize=True, database=None)
seeds, sizes, limits = st.integers(0, 2**32), st.integers(2, 25), st.integers(1, 30)
ACTIONS = 4


class BlackBox:
    """Hides the arrays, so that the search has to ask for each state."""

    def __init__(self, model):
        for name in ("actions", "successor", "cost", "is_goal", "heuristic"):
            setattr(self, name, getattr(model, name))


def cost_to_goal(successors, costs):
    """Dijkstra's distances to state 0."""
    reverse = np.full((len(successors),) * 2, np.inf)
    for (state, action), successor in np.ndenumerate(successors):
        if successor >= 0:
            reverse[successor, state] = min(reverse[successor, state], costs[state, action])
    return dijkstra(reverse, indices=0)


def random_graph(rng, size, connected=True):
    """If `connected`, one action of each state, marked in `spine`, leads nearer to state 0."""
    successors = rng.integers(-1, size, (size, ACTIONS))
    spine = np.zeros(successors.shape, bool)
    for state in range(1, size if connected else 0):
        action = rng.integers(ACTIONS)
        successors[state, action] = rng.integers(max(0, state - 3), state)
        spine[state, action] = True
    return successors, rng.integers(1, 9, successors.shape) / 8, spine


def make_model(rng, successors, costs, arrays=True):
    exact = cost_to_goal(successors, costs)
    heuristic = rng.choice([0, 0.5, 1]) * np.minimum(exact, 1000)
    model = ArrayModel(successors, costs, np.arange(len(costs)) == 0, heuristic)
    return model if arrays else BlackBox(model)


def optimistic_world(rng, size, arrays):
    """A truth with no dead ends, and a model whose wrong predictions are never pessimistic."""
    truth, costs, _ = random_graph(rng, size)
    optimum = cost_to_goal(truth, costs)
    predicted = truth.copy()
    for state, action in np.argwhere((truth >= 0) & (rng.random(truth.shape) < 0.4)):
        predicted[state, action] = rng.choice(
            np.flatnonzero(optimum <= optimum[truth[state, action]])
        )
    return make_model(rng, predicted, costs, arrays), lambda s, a: int(truth[s, a]), optimum


@cases
@given(seeds, sizes, st.booleans())
def test_a_complete_search_finds_dijkstras_cost(seed, size, arrays):
    rng = np.random.default_rng(seed)
    successors, costs, _ = random_graph(rng, size, connected=False)
    exact = cost_to_goal(successors, costs)
    agent = Rtaa(make_model(rng, successors, costs, arrays), size)
    for start in rng.permutation(size).tolist():
        decision = agent.decide(start)
        if np.isinf(exact[start]):
            assert decision is None
            continue
        steps = list(zip(decision.states, decision.actions, strict=False))
        assert decision.reaches_goal and decision.states[-1] == 0
        assert [successors[step] for step in steps] == decision.states[1:]
        assert decision.value == sum(costs[step] for step in steps) == exact[start]


@cases
@given(seeds, sizes, limits)
def test_values_only_rise_and_stay_admissible_and_consistent(seed, size, limit):
    rng = np.random.default_rng(seed)
    successors, costs, _ = random_graph(rng, size)
    agent = Rtaa(make_model(rng, successors, costs), limit)
    before = np.zeros(size)
    for start in rng.integers(1, size, 10).tolist():
        assert agent.decide(start).expansions <= limit
        values = np.array([agent.value(state) for state in range(size)])
        assert (before <= values).all() and (values <= cost_to_goal(successors, costs)).all()
        assert (values[:, None] <= costs + values[successors])[successors >= 0].all()
        before = values


@cases
@given(seeds, sizes, limits, st.sampled_from([Cmax, CmaxPP, AdaptiveCmaxPP]))
def test_arrays_and_a_black_box_behave_alike(seed, size, limit, kind):
    model, execute, _ = optimistic_world(np.random.default_rng(seed), size, arrays=True)
    fast, slow = kind(model, limit), kind(BlackBox(model), limit)
    for _ in range(3):
        assert fast.run(size - 1, execute, 200) == slow.run(size - 1, execute, 200)


@cases
@given(seeds, sizes, limits, st.booleans())
def test_cmax_completes_within_its_step_bound(seed, size, limit, arrays):
    rng = np.random.default_rng(seed)
    successors, costs, spine = random_graph(rng, size)
    wrong = ~spine & (rng.random(spine.shape) < 0.7)  # the spine is the assumed correct route
    truth = np.where(wrong, rng.integers(1, size, spine.shape), successors)
    model = make_model(rng, successors, np.ones_like(costs), arrays)

    def run(expansions):
        agent = Cmax(model, expansions, incorrect_cost=size)
        return agent, agent.run(size - 1, lambda s, a: int(truth[s, a]), size**2)

    assert run(limit)[1].reached_goal
    agent, episode = run(size)
    assert episode.reached_goal and episode.steps <= size * (len(agent.incorrect) + 1)
    assert episode.mismatches == len(agent.incorrect)  # none was tried twice


@pytest.mark.parametrize("kind", [CmaxPP, AdaptiveCmaxPP])
@pytest.mark.parametrize("dummies", [False, True])
@settings(cases, max_examples=40)
@given(seeds, st.integers(2, 15), limits, st.booleans())
def test_cmaxpp_completes_and_converges_to_the_optimum(kind, dummies, seed, size, limit, arrays):
    model, execute, optimum = optimistic_world(np.random.default_rng(seed), size, arrays)
    agent = kind(model, limit, q=TabularQ() if dummies else None)
    episodes = [agent.run(size - 1, execute, 8 * size**3) for _ in range(60)]
    assert all(episode.reached_goal for episode in episodes)
    assert [episode.cost for episode in episodes[-3:]] == [optimum[-1]] * 3
