"""How likely a transition is to fail, given noisy feedback in a world that may change."""

from dataclasses import dataclass

PRIOR_WEIGHT = 0.1  # attempts that the prior is worth
MEMORY = 0.9  # weight an attempt keeps each time a newer one arrives


@dataclass(slots=True)
class Belief:
    """A Beta distribution over one transition's chance of failing."""

    failures: float = 0.0
    successes: float = 0.0
    updated: int = 0  # when it was last attempted, on the caller's count

    def update(self, failed: bool, now: int = 0) -> None:
        self.failures = MEMORY * self.failures + failed
        self.successes = MEMORY * self.successes + (not failed)
        self.updated = now

    def risk(self, prior: float = 0.0) -> float:
        """Return the posterior mean, from a prior whose mean is `prior`."""
        attempts = self.failures + self.successes
        return (self.failures + PRIOR_WEIGHT * prior) / (attempts + PRIOR_WEIGHT)

    def conviction(self, now: int, half_life: float = 200.0) -> float:
        """Return how firmly this is held to fail. Old or weak evidence scores least."""
        return float(self.failures * self.risk() * 0.5 ** ((now - self.updated) / half_life))
