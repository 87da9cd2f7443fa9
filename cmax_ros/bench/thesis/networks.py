"""The thesis's network approximators of V and Q: an initial estimate plus a learned residual."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.planning.model import State

Features = Callable[[Array], Array]  # from rows of states to rows of about unit size
Item = TypeVar("Item")

HIDDEN = (64, 64, 64)
BATCH = 64
SETTLED = 0.5  # a target this near its estimate calls for no training


class Network:
    """A ReLU network that starts at zero and is trained by Adam, one batch at a time."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        seed: int,
        hidden: Sequence[int] = HIDDEN,
        rate: float = 1e-3,
    ) -> None:
        from sklearn import config_context
        from sklearn.neural_network import MLPRegressor

        self._unchecked = partial(
            config_context, assume_finite=True, skip_parameter_validation=True
        )
        self._learner = MLPRegressor(
            hidden_layer_sizes=hidden,
            alpha=1e-3,
            learning_rate_init=rate,
            shuffle=False,
            random_state=seed % 2**32,
        )
        self.fit(np.zeros((1, inputs)), np.zeros((1, outputs)))  # makes the weights
        self._layers = list(zip(self._learner.coefs_, self._learner.intercepts_, strict=True))
        for weights in self._layers[-1]:
            weights.fill(0.0)
        self._lagged = [(weights.copy(), bias.copy()) for weights, bias in self._layers]

    def predict(self, features: Array, lagged: bool = False) -> Array:
        """Return (rows, outputs). The library's own `predict` would cost most of a search."""
        *hidden, (weights, bias) = self._lagged if lagged else self._layers
        for inner, offset in hidden:
            features = np.maximum(features @ inner + offset, 0.0)
        return features @ weights + bias

    def fit(self, features: Array, targets: Array) -> None:
        """Take one step towards `targets`, of shape (rows, outputs)."""
        with self._unchecked():
            self._learner.partial_fit(features, targets[:, 0] if targets.shape[1] == 1 else targets)

    def average(self, kept: float) -> None:
        """Move the lagged copy towards the network."""
        for lagged, layer in zip(self._lagged, self._layers, strict=True):
            for old, new in zip(lagged, layer, strict=True):
                old += (1 - kept) * (new - old)


class Replay(Generic[Item]):
    """Examples to train on. Half of each batch comes from the newest."""

    def __init__(self, seed: int) -> None:
        self.items: list[Item] = []
        self._rng = np.random.default_rng(seed)

    def sample(self, count: int = BATCH) -> list[Item]:
        size = len(self.items)
        oldest = np.where(np.arange(count) % 2, max(0, size - count), 0)
        return [self.items[index] for index in self._rng.integers(oldest, size)]


class NetworkValues:
    """V(s) = heuristic(s) + a residual from 0 to `ceiling`, fitted to each state's last target."""

    def __init__(
        self,
        heuristic: Callable[[State], float],
        features: Features,
        network: Network,
        ceiling: float,
        seed: int,
    ) -> None:
        self.heuristic, self.features = heuristic, features
        self.network, self.ceiling = network, ceiling
        self._residuals: dict[State, float] = {}
        self._replay: Replay[State] = Replay(seed)
        self._estimates: dict[State, float] = {}  # since the last training
        self.surprised = False  # by a target; the trainer clears it

    def estimate(self, states: Sequence[State]) -> Array:
        if fresh := [state for state in states if state not in self._estimates]:
            residuals = self.network.predict(self.features(np.array(fresh)))[:, 0]
            for state, residual in zip(fresh, residuals.tolist(), strict=True):
                self._estimates[state] = self.heuristic(state) + self._clipped(residual)
        return np.array([self._estimates[state] for state in states])

    def update(self, states: Sequence[State], targets: Array) -> None:
        for state, target in zip(states, targets.tolist(), strict=True):
            self._residuals[state] = self._clipped(target - self.heuristic(state))
        self._replay.items += states
        wanted = [self.heuristic(state) + self._residuals[state] for state in states]
        self.surprised |= np.abs(self.estimate(states) - wanted).max() > SETTLED

    def train(self) -> None:
        """Fit one batch of the states searched so far."""
        if self._replay.items:
            states = self._replay.sample()
            targets = np.array([[self._residuals[state]] for state in states])
            self.network.fit(self.features(np.array(states)), targets)
            self._estimates.clear()

    def _clipped(self, residual: float) -> float:
        return min(max(residual, 0.0), self.ceiling)


class NetworkQ:
    """Q(s, a) = initial(s, a) + a residual from 0 to `ceiling`. Actions number the outputs."""

    def __init__(
        self,
        initial: Callable[[State, int], float],
        features: Features,
        network: Network,
        ceiling: float,
        seed: int,
    ) -> None:
        self.initial, self.features = initial, features
        self.network, self.ceiling = network, ceiling
        self._targets: dict[tuple[State, int], float] = {}
        self._replay: Replay[tuple[State, int]] = Replay(seed)
        self._residuals: dict[State, list[float]] = {}  # since the last training
        self.surprised = False  # by a target; the trainer clears it

    def estimate(self, state: State, actions: Sequence[int]) -> Array:
        if state not in self._residuals:
            self._residuals[state] = self.residuals([state])[0].tolist()
        return np.array([self.initial(state, a) + self._residuals[state][a] for a in actions])

    def residuals(self, states: Sequence[State], lagged: bool = False) -> Array:
        """Return (states, actions)."""
        return self.network.predict(self.features(np.array(states)), lagged).clip(0, self.ceiling)

    def update(self, state: State, action: int, target: float) -> None:
        self._targets[state, action] = target
        self._replay.items.append((state, action))
        self.surprised |= abs(self.estimate(state, [action])[0] - target) > SETTLED

    def train(self, retarget: Callable[[list[tuple[State, int]]], Array] | None = None) -> None:
        """Fit one batch of executed pairs, to their last targets or to those of `retarget`."""
        if not self._replay.items:
            return
        pairs = self._replay.sample()
        targets = [self._targets[pair] for pair in pairs] if retarget is None else retarget(pairs)
        residuals = np.subtract(targets, [self.initial(*pair) for pair in pairs])
        states, actions = zip(*pairs, strict=True)
        features = self.features(np.array(states))
        outputs = self.network.predict(features)  # the other actions' outputs get no gradient
        outputs[np.arange(len(pairs)), actions] = residuals.clip(0, self.ceiling)
        self.network.fit(features, outputs)
        self._residuals.clear()
