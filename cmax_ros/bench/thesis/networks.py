"""The thesis's network approximators of V and Q: an initial estimate plus a learned residual.

Training is far lighter than the thesis's 96 searches a step: up to four, after a mismatch or a
surprising target, with no hindsight goals. To compensate, V never falls below a state's last
target. An experiment's agents share these settings.
"""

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
DECAY = 1e-3  # scikit-learn's L2 penalty, which it divides by the batch's size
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
        decay: float = DECAY,
    ) -> None:
        from sklearn import config_context
        from sklearn.neural_network import MLPRegressor

        self._unchecked = partial(
            config_context, assume_finite=True, skip_parameter_validation=True
        )
        self._learner = MLPRegressor(
            hidden_layer_sizes=hidden,
            alpha=decay,
            learning_rate_init=rate,
            batch_size=BATCH,
            shuffle=False,
            random_state=seed % 2**32,
        )
        self.fit(np.zeros((BATCH, inputs)), np.zeros((BATCH, outputs)))  # makes the weights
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
        """Take a step towards `targets`, of shape (rows, outputs), for each BATCH of rows."""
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

    def sample(self, count: int) -> list[Item]:
        """Return `count` items, drawn with replacement."""
        size = len(self.items)
        oldest = np.where(np.arange(count) % 2, max(0, size - min(count, BATCH)), 0)
        return [self.items[index] for index in self._rng.integers(oldest, size).tolist()]


def _by_state(features: Features) -> Callable[[Sequence[State]], Array]:
    """Remember each state's features: searches meet the same states again and again."""
    known: dict[State, Array] = {}

    def rows(states: Sequence[State]) -> Array:
        if fresh := [state for state in states if state not in known]:
            known.update(zip(fresh, features(np.array(fresh)), strict=True))
        return np.array([known[state] for state in states])

    return rows


class NetworkValues:
    """V(s) = heuristic(s) + a residual from 0 to `ceiling`, fitted to each state's last target.

    A state's estimate is never below its own last target, which light training would often miss.
    """

    def __init__(
        self,
        heuristic: Callable[[State], float],
        features: Features,
        network: Network,
        ceiling: float,
        seed: int,
    ) -> None:
        self.heuristic = heuristic
        self.features = _by_state(features)
        self.network = network
        self.ceiling = ceiling
        self._residuals: dict[State, float] = {}
        self._replay: Replay[State] = Replay(seed)
        self._fitted: dict[State, float] = {}  # since the last training
        self.surprised = False  # by a target; the trainer clears it

    def estimate(self, states: Sequence[State]) -> Array:
        """Return V of each state."""
        if fresh := [state for state in states if state not in self._fitted]:
            residuals = self.network.predict(self.features(fresh))[:, 0].clip(0, self.ceiling)
            self._fitted.update(zip(fresh, residuals.tolist(), strict=True))
        return np.array(
            [self.heuristic(s) + max(self._fitted[s], self._residuals.get(s, 0.0)) for s in states]
        )

    def update(self, states: Sequence[State], targets: Array) -> None:
        """Keep `targets` for training."""
        before = self.estimate(states)
        for state, target in zip(states, targets.tolist(), strict=True):
            self._residuals[state] = self._clipped(target - self.heuristic(state))
        self._replay.items += states
        wanted = [self.heuristic(state) + self._residuals[state] for state in states]
        self.surprised |= np.abs(before - wanted).max() > SETTLED

    def train(self, batches: int = 1) -> None:
        """Fit `batches` of the states searched so far."""
        if self._replay.items:
            states = self._replay.sample(batches * BATCH)
            targets = np.array([[self._residuals[state]] for state in states])
            self.network.fit(self.features(states), targets)
            self._fitted.clear()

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
        self.initial = initial
        self.features = _by_state(features)
        self.network = network
        self.ceiling = ceiling
        self._replay: Replay[tuple[State, int]] = Replay(seed)
        self._residuals: dict[State, list[float]] = {}  # since the last training
        self.surprised = False  # by a target; the trainer clears it

    def estimate(self, state: State, actions: Sequence[int]) -> Array:
        """Return Q of each action."""
        if state not in self._residuals:
            self._residuals[state] = self.residuals([state])[0].tolist()
        return np.array([self.initial(state, a) + self._residuals[state][a] for a in actions])

    def residuals(self, states: Sequence[State], lagged: bool = False) -> Array:
        """Return (states, actions)."""
        return self.network.predict(self.features(states), lagged).clip(0, self.ceiling)

    def update(self, state: State, action: int, target: float) -> None:
        """Keep an executed pair for training."""
        self._replay.items.append((state, action))
        self.surprised |= abs(self.estimate(state, [action])[0] - target) > SETTLED

    def train(self, batches: int, targets: Callable[[list[tuple[State, int]]], Array]) -> None:
        """Fit `batches` of executed pairs, to their `targets` as they are now."""
        if not self._replay.items:
            return
        pairs = self._replay.sample(batches * BATCH)
        residuals = np.subtract(targets(pairs), [self.initial(*pair) for pair in pairs])
        states, actions = zip(*pairs, strict=True)
        features = self.features(states)
        outputs = self.network.predict(features)  # the other actions' outputs are held as they are
        outputs[np.arange(len(pairs)), actions] = residuals.clip(0, self.ceiling)
        self.network.fit(features, outputs)
        self._residuals.clear()
